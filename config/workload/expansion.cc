#include "config/workload/expansion.h"

#include <algorithm>
#include <map>
#include <set>

#include "config/values.h"
#include "config/workload/formats.h"
#include "config/workload/references.h"
#include "config/workload/variable_filter.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

constexpr int kMostSubstitutions = 1000;

std::string_view last_word(std::string_view text) {
  text = without_blanks(text);
  const auto size = std::find_if_not(text.rbegin(), text.rend(), is_word_character) - text.rbegin();
  return text.substr(text.size() - static_cast<std::size_t>(size));
}

bool ends_with_any(std::string_view text, std::string_view characters) {
  text = without_blanks(text);
  return !text.empty() && characters.find(text.back()) != std::string_view::npos;
}

bool starts_with_any(std::string_view text, std::string_view characters) {
  return ends_with_any(without_blanks(text).substr(0, 1), characters);
}

std::size_t quoted_size(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != text[0]) at += text[at] == '\\' && text[0] != '`' ? 2 : 1;
  return std::min(at + 1, text.size());
}

/// One pass over a query, which tracks just enough syntax to know where each variable stands.
class Expander {
 public:
  Expander(std::string_view query, const Variables& variables) : variables_(variables), rest_(query) {}

  Result<std::string> run() {
    while (!rest_.empty()) {
      if (substitutions_ > kMostSubstitutions)
        return invalid_config("its variables refer to each other without end");
      if (const std::optional<Reference> reference = reference_at(rest_)) {
        RETURN_IF_ERROR(substitute(*reference));
      } else if (rest_[0] == '"' || rest_[0] == '\'' || rest_[0] == '`') {
        RETURN_IF_ERROR(take_string());
      } else if (rest_[0] == '#') {
        rest_.erase(0, rest_.find('\n'));
      } else {
        take_character();
      }
    }
    if (!guessed_.empty() && !parse_query(out_).ok()) return lacks_value(guessed_.rbegin()->first);
    return std::string(without_blanks(out_));
  }

  /// The variables whose options each need state of their own.
  const std::set<std::string>& structural() const { return structural_; }
  /// The variables that have no value, each with what was put in its place.
  const std::map<std::string, std::string>& guessed() const { return guessed_; }

 private:
  enum class Place { kExpression, kLabels, kMatchers, kRange };

  static Error lacks_value(std::string_view name) {
    return invalid_config("${} has no saved value; give it one under `variables`", name);
  }

  Place place() const { return open_.empty() ? Place::kExpression : open_.back(); }

  /// Whether a label's value comes next, and that label is not the metric's name.
  bool awaits_filter_value() const {
    return place() == Place::kMatchers && ends_with_any(out_, "=~") &&
           last_word(std::string_view(out_).substr(0, label_end())) != kNameLabel;
  }

  std::size_t label_end() const { return out_.find_last_not_of("=~! \t\r\n") + 1; }

  void filter_by_any_value_of(std::string_view name) {
    out_.resize(label_end());
    out_ += fmt::format("=~\"{}{}\"", kAnyValueOf, name);
  }

  // A path that is a number picks among the selected values, so the options say nothing about it.
  void vary(const Reference& reference) {
    if (!is_digit(reference.path[0])) structural_.insert(reference.name);
  }

  bool follows_any(std::initializer_list<std::string_view> words) const {
    return std::any_of(words.begin(), words.end(),
                       [this](std::string_view word) { return equals_ignoring_case(last_word(out_), word); });
  }

  void take_character() {
    const char c = rest_[0];
    if (c == '{') open_.push_back(Place::kMatchers);
    if (c == '[') open_.push_back(Place::kRange);
    if (c == '(') {
      const bool lists_labels = follows_any({"by", "without", "on", "ignoring", "group_left", "group_right"});
      open_.push_back(lists_labels ? Place::kLabels : Place::kExpression);
    }
    if ((c == '}' || c == ']' || c == ')') && !open_.empty()) open_.pop_back();
    out_ += c;
    rest_.erase(0, 1);
  }

  Status take_string() {
    const std::string quoted = rest_.substr(0, quoted_size(rest_));
    rest_.erase(0, quoted.size());
    const bool is_filter = awaits_filter_value();
    for (std::size_t at = 0; place() == Place::kMatchers && at < quoted.size(); ++at) {
      const std::optional<Reference> reference = reference_at(std::string_view(quoted).substr(at));
      if (!reference) continue;
      const std::optional<Variable> variable = look_up(*reference, variables_);
      if (is_filter && (!variable || !variable->is_constant)) {
        filter_by_any_value_of(reference->name);
        return {};
      }
      if (!variable) return lacks_value(reference->full_name());
      if (!is_filter) vary(*reference);
    }
    // Twice, since a constant of an exported dashboard refers to an input.
    out_ += with_formatted_values(with_formatted_values(quoted, variables_), variables_);
    return {};
  }

  // The value goes back into the input, since it may hold strings, brackets and variables itself.
  Status substitute(const Reference& reference) {
    ++substitutions_;
    rest_.erase(0, reference.size);
    const std::optional<Variable> variable = look_up(reference, variables_);
    if (!variable && awaits_filter_value()) {
      filter_by_any_value_of(reference.name);
    } else if (!variable) {
      ASSIGN_OR_RETURN(const std::string value, stand_in(reference.full_name()));
      guessed_[reference.full_name()] = value;
      out_ += value;
    } else {
      const std::string& first = variable->selected.front();
      const bool is_name = is_letter(first[0]) || first[0] == '_';
      if (is_name && place() != Place::kRange) vary(reference);
      rest_.insert(0, written(reference, *variable));
    }
    return {};
  }

  // Outside a string, Grafana's "(a|b)" for several values is no PromQL, so they are taken one at a time.
  std::string written(const Reference& reference, const Variable& variable) const {
    if (!reference.format.empty()) return format_variable(reference.name, variable, reference.format);
    const bool is_list = place() == Place::kLabels || (variable.is_all && !variable.all_value.empty());
    return is_list ? format_variable(reference.name, variable, "csv") : variable.selected.front();
  }

  // Where the value does not decide which samples are kept, any will do.
  Result<std::string> stand_in(const std::string& name) const {
    if (place() == Place::kLabels) return name;
    if (place() == Place::kMatchers) {
      return starts_with_any(rest_, "=!") ? name : fmt::format("{0}=~\"{1}{0}\"", name, kAnyValueOf);
    }
    const bool is_glued = !rest_.empty() && is_word_character(rest_[0]);
    if (place() == Place::kRange || follows_any({"offset"})) return std::string(is_glued ? "5" : "5m");
    const bool is_operand = ends_with_any(out_, "<>=*/,") || starts_with_any(rest_, ",");
    if (is_operand && !is_glued && !starts_with_any(rest_, "{[(")) return std::string("1");
    return lacks_value(name);
  }

  const Variables& variables_;
  std::string rest_;
  std::string out_;
  std::vector<Place> open_;
  std::set<std::string> structural_;
  std::map<std::string, std::string> guessed_;
  int substitutions_ = 0;
};

/// Adds each of `choices` again with every other value of the variable `name`. Returns whether all had room.
bool add_each_option(const std::string& name, std::vector<Variables>& choices) {
  const Variable variable = choices.front().at(name);
  std::vector<std::string> values = variable.selected;
  values.insert(values.end(), variable.options.begin(), variable.options.end());
  const std::size_t count = choices.size();
  for (auto value = values.begin(); value != values.end(); ++value) {
    const bool is_chosen =
        variable.selected == std::vector{*value} && (!variable.is_all || variable.options.empty());
    if (is_chosen || std::find(values.begin(), value, *value) != value) continue;
    for (std::size_t i = 0; i < count; ++i) {
      if (choices.size() == kMostChoices) return false;
      choices.push_back(choices[i]);
      choices.back()[name].choose(*value);
    }
  }
  return true;
}

Result<Expansion> expand(std::string_view query, const Variables& variables) {
  Expander first(query, variables);
  ASSIGN_OR_RETURN(const std::string selected, first.run());
  Expansion expansion;
  for (const auto& [name, value] : first.guessed())
    expansion.notes.push_back(fmt::format(
        "${} has no saved value, and is planned as {}; give it one under `variables`", name, value));
  std::vector<Variables> choices{variables};
  for (const std::string& name : first.structural()) {
    if (variables.contains(name) && !add_each_option(name, choices))
      expansion.notes.push_back(fmt::format(
          "not every option of ${} is planned, since a query gives at most {}", name, kMostChoices));
  }
  for (std::size_t index = 0; choices.size() > 1 && index < choices.size(); ++index) {
    const Result<std::string> other = Expander(query, choices[index]).run();
    if (!other.ok()) {
      expansion.notes.push_back("an option is skipped: " + other.error().message);
    } else if (!parse_query(*other).ok() && !parse_query(*other, kNewestKnownVersion).ok()) {
      expansion.notes.push_back(fmt::format("an option is skipped, since it gives {:?}", *other));
    } else if (std::ranges::count(expansion.queries, *other) == 0) {
      expansion.queries.push_back(*other);
    }
  }
  if (expansion.queries.empty()) expansion.queries = {selected};
  return expansion;
}

}  // namespace

// An empty box of text adds nothing to a query, unless that leaves no PromQL: then it awaits a value.
Result<Expansion> expand_variables(std::string_view query, const Variables& variables) {
  if (std::ranges::any_of(variables, [](const auto& each) { return each.second.is_blank; })) {
    Variables blanked = variables;
    for (auto& [name, variable] : blanked) {
      if (variable.is_blank && variable.selected.empty()) variable = {.selected = {""}};
    }
    Result<Expansion> expansion = expand(query, blanked);
    if (expansion.ok() && parse_query(expansion->queries.front()).ok()) return expansion;
  }
  return expand(query, variables);
}

}  // namespace sketchcar
