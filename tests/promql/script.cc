#include "tests/promql/script.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

#include "promql/model/number_text.h"
#include "promql/model/time_text.h"
#include "promql/parser/parser.h"

namespace sketchcar::script {
namespace {

template <typename T>
T or_throw(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

std::string next_word(std::istream& words) {
  std::string word;
  words >> word;
  return word;
}

Millis duration_after(std::string_view keyword, std::istream& words) {
  if (next_word(words) != keyword) throw std::runtime_error(fmt::format("expected {:?}", keyword));
  return or_throw(parse_duration(next_word(words)));
}

double number(const std::string& word) {
  if (const std::optional<double> value = parse_float(word)) return *value;
  throw std::runtime_error(fmt::format("{:?} is no number", word));
}

std::vector<std::optional<double>> expand(const std::string& word) {
  const std::size_t times_at = word.find('x');
  const bool repeats = times_at != std::string::npos;
  const std::string head = word.substr(0, times_at);
  const std::size_t count = repeats ? std::stoul(word.substr(times_at + 1)) : 1;
  if (head == "_") return std::vector<std::optional<double>>(count);
  if (!repeats) return {word == "stale" ? stale_marker() : number(word)};
  const std::size_t plus_at = head.find('+');
  const double increment = plus_at == std::string::npos ? 0 : number(head.substr(plus_at + 1));
  std::vector<std::optional<double>> values{number(head.substr(0, plus_at))};
  while (values.size() <= count)
    values.emplace_back(*values[0] + static_cast<double>(values.size()) * increment);
  return values;
}

Labels parse_labels(const std::string& text) {
  if (text == "{}") return {};
  const ExprPtr selector = or_throw(parse_query(text));
  Labels labels;
  for (const Matcher& matcher : std::get<VectorSelector>(selector->node).selector.matchers) {
    labels = labels.with(matcher.name(), matcher.value());
  }
  return labels;
}

Series parse_row(const std::string& line, Millis start, Millis step) {
  const std::size_t from = line.find_first_not_of(' ');
  const std::size_t labels_end = line.find(' ', line.find('}') == std::string::npos ? from : line.rfind('}'));
  const bool is_scalar = labels_end == std::string::npos;
  Series series{is_scalar ? Labels() : parse_labels(line.substr(from, labels_end - from))};
  std::istringstream words(line.substr(is_scalar ? 0 : labels_end));
  for (std::string word; words >> word;) {
    for (const std::optional<double> value : expand(word)) {
      if (value) series.samples.push_back({start, *value});
      start += step;
    }
  }
  return series;
}

Case parse_case(const std::string& line, int line_number) {
  Case parsed{.line = line_number};
  std::istringstream words(line);
  std::string verb = next_word(words);
  if (verb == "since" || verb == "before") {
    const std::string version = next_word(words);
    (verb == "since" ? parsed.since : parsed.before) =
        or_throw(PrometheusVersion::parse(version.substr(0, version.find(':'))));
    verb = next_word(words);
  }
  parsed.is_ordered = verb == "eval_ordered";
  parsed.fails = verb == "eval_fail";
  if (verb != "eval" && !parsed.is_ordered && !parsed.fails)
    throw std::runtime_error("unknown command " + verb);
  parsed.is_instant = next_word(words) == "instant";
  parsed.grid = {duration_after(parsed.is_instant ? "at" : "from", words), 1, 1};
  if (!parsed.is_instant) {
    const Millis end = duration_after("to", words);
    parsed.grid.step = duration_after("step", words);
    parsed.grid.count = parsed.grid.index_of(end) + 1;
  }
  std::getline(words >> std::ws, parsed.expr);
  return parsed;
}

}  // namespace

Script read(const std::string& path) {
  std::ifstream file(path);
  Script script;
  Millis load_step = 0;  // Zero outside a load command.
  int line_number = 0;
  try {
    for (std::string line; std::getline(file, line);) {
      ++line_number;
      if (line.empty() || line.starts_with('#')) continue;
      if (line.starts_with("load ")) {
        load_step = or_throw(parse_duration(line.substr(line.find(' ') + 1)));
      } else if (!line.starts_with(' ')) {
        load_step = 0;
        script.cases.push_back(parse_case(line, line_number));
      } else if (load_step > 0) {
        script.loaded.push_back(parse_row(line, 0, load_step));
      } else {
        Case& last = script.cases.at(script.cases.size() - 1);
        last.expected.push_back(parse_row(line, last.grid.start, last.grid.step));
      }
    }
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", path, line_number, error.what()));
  }
  return script;
}

}  // namespace sketchcar::script
