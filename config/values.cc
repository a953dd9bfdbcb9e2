#include "config/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr double kLargestWholeNumber = 0x1p53;

std::optional<double> to_number(std::string_view text) {
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  std::erase(digits, '_');
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(number))
    return std::nullopt;
  return number;
}

Error expected(std::string_view text, std::string_view what) {
  const bool has_comma = text.find(',') != std::string_view::npos;
  return invalid_config("{:?} is not {}{}", text, what,
                        has_comma ? "; write decimals with a point, and thousands with no comma" : "");
}

// Units as Kubernetes writes them (Gi, M) count as those with a B.
std::optional<double> bytes_in_unit(std::string_view unit) {
  if (unit.ends_with('b')) unit.remove_suffix(1);
  if (unit.empty()) return 1;
  const std::size_t power = std::string_view("kmgt").find(unit[0]);
  if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i")) return std::nullopt;
  return std::pow(unit.size() > 1 ? 1024 : 1000, power + 1);
}

// "1h 30m" and "15 s" lose their spaces; "1 5s" keeps its own, and so stays wrong.
std::string join_units(std::string_view text) {
  std::string joined;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_inner_space = text[at] == ' ' && at > 0 && at + 1 < text.size();
    if (!is_inner_space || is_letter(text[at - 1]) == is_letter(text[at + 1])) joined += text[at];
  }
  return joined;
}

}  // namespace

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::transform(lower.begin(), lower.end(), lower.begin(), to_lower);
  return lower;
}

Result<std::string> as_path(std::string_view text) {
  if (text.empty()) return invalid_config("the path is empty; write one such as ./data");
  if (text.starts_with('~') || text.starts_with('$') || text.find("${") != std::string_view::npos) {
    return invalid_config("~ and variables are not expanded in {:?}; write the path in full", text);
  }
  return std::string(text);
}

Result<Millis> as_duration(std::string_view text) {
  if (const std::optional<double> number = to_number(text); number && *number > 0) {
    return invalid_config("{0} has no unit; write {0}s for seconds, or use ms, m, h, d, w or y", text);
  }
  const std::string lower = lower_case(join_units(text));
  // Grafana writes months so. After a larger unit, as in 1H30M, it can only be minutes.
  if (text.ends_with('M') && std::count_if(text.begin(), text.end(), is_letter) == 1) {
    return invalid_config("{:?} may be minutes or months; write {} for minutes, and months in days", text,
                          lower);
  }
  if (Result<Millis> duration = parse_duration(lower); duration.ok()) return duration;
  return expected(text,
                  "a duration such as 15s or 1h30m: whole numbers of y, w, d, h, m, s and ms, largest first");
}

Result<Millis> as_positive_duration(std::string_view text) {
  ASSIGN_OR_RETURN(const Millis duration, as_duration(text));
  if (duration == 0) return invalid_config("must be longer than zero, such as 15s or 1h");
  return duration;
}

Result<std::optional<Millis>> as_duration_or_auto(std::string_view text) {
  if (equals_ignoring_case(text, "auto")) return std::optional<Millis>();
  const Result<Millis> duration = as_positive_duration(text);
  if (!duration.ok()) return invalid_config("{} (or write auto)", duration.error().message);
  return std::optional(*duration);
}

Result<std::size_t> as_size(std::string_view text) {
  const std::size_t unit_at = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = to_number(text.substr(0, unit_at));
  const std::optional<double> unit = bytes_in_unit(lower_case(without_blanks(text.substr(unit_at))));
  const double bytes = number && unit ? std::round(*number * *unit) : 0;
  if (bytes < 1 || bytes > kLargestWholeNumber)
    return expected(text, "a size above zero, such as 512MB or 1GiB");
  return static_cast<std::size_t>(bytes);
}

Result<std::size_t> as_count(std::string_view text) {
  const double number = to_number(text).value_or(0);
  if (number < 1 || number > kLargestWholeNumber || number != std::floor(number)) {
    return expected(text, "a whole number above zero");
  }
  return static_cast<std::size_t>(number);
}

Result<double> as_fraction(std::string_view text) {
  // Moving the point, where dividing would round again, makes 0.7% the same number as 0.007.
  const std::optional<double> number =
      text.ends_with('%') ? to_number(std::string(without_blanks(text.substr(0, text.size() - 1))) + "e-2")
                          : to_number(text);
  if (!number || *number < 0) return expected(text, "a share such as 0.01 or 1%");
  return *number;
}

Result<double> as_number(std::string_view text) {
  const std::optional<double> number = to_number(text);
  if (!number) return expected(text, "a number such as 250 or 1.5e9");
  return *number;
}

Result<std::string> as_choice(std::string_view text, std::initializer_list<std::string_view> choices) {
  std::string listed;
  for (const std::string_view choice : choices) {
    if (equals_ignoring_case(text, choice)) return std::string(choice);
    listed.append(listed.empty() ? "" : ", ").append(choice);
  }
  return invalid_config("{:?} is not one of {}", text, listed);
}

}  // namespace sketchcar
