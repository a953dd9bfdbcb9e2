#include "config/workload/expansion.h"

#include <algorithm>
#include <set>

#include "config/values.h"
#include "config/workload/variable_filter.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostQueries = 32;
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

std::string joined(const std::vector<std::string>& values, std::string_view separator) {
  std::string text;
  for (const std::string& value : values) text.append(text.empty() ? "" : separator).append(value);
  return text;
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
    if (!guessed_.empty() && !parse_query(out_).ok()) return lacks_value(guessed_);
    return std::string(without_blanks(out_));
  }

  /// The variables whose options each need state of their own.
  const std::set<std::string>& structural() const { return structural_; }

 private:
  enum class Place { kExpression, kLabels, kMatchers, kRange };

  static Error lacks_value(std::string_view name) {
    return invalid_config("${} has no saved value; give it one under `variables`", name);
  }

  Place place() const { return open_.empty() ? Place::kExpression : open_.back(); }

  const Variable* find(std::string_view name) const {
    const auto found = variables_.find(name);
    return found == variables_.end() || found->second.selected.empty() ? nullptr : &found->second;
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
    const bool is_value = place() == Place::kMatchers && ends_with_any(out_, "=~");
    const std::size_t label_end = out_.find_last_not_of("=~! \t\r\n") + 1;
    const bool is_filter = is_value && last_word(std::string_view(out_).substr(0, label_end)) != kNameLabel;
    for (std::size_t at = 0; place() == Place::kMatchers && at < quoted.size(); ++at) {
      const std::optional<Reference> reference = reference_at(std::string_view(quoted).substr(at));
      if (!reference) continue;
      const Variable* variable = find(reference->name);
      if (is_filter && (variable == nullptr || !variable->is_constant)) {
        out_.resize(label_end);
        out_ += fmt::format("=~\"{}{}\"", kAnyValueOf, reference->name);
        return {};
      }
      if (variable == nullptr) return lacks_value(reference->name);
      if (!is_filter) structural_.insert(reference->name);
    }
    // Twice, since a constant of an exported dashboard refers to an input.
    out_ += with_selected_values(with_selected_values(quoted, variables_), variables_);
    return {};
  }

  // The value goes back into the input, since it may hold strings, brackets and variables itself.
  Status substitute(const Reference& reference) {
    ++substitutions_;
    rest_.erase(0, reference.size);
    const Variable* variable = find(reference.name);
    if (variable == nullptr) {
      ASSIGN_OR_RETURN(const std::string value, stand_in(reference.name));
      guessed_ = reference.name;
      out_ += value;
      return {};
    }
    const std::string& value = variable->selected.front();
    const bool is_name = is_letter(value[0]) || value[0] == '_';
    if (is_name && place() != Place::kRange) structural_.insert(reference.name);
    const bool is_list = place() == Place::kLabels || reference.format == "csv";
    rest_.insert(0, is_list ? joined(variable->selected, ",") : value);
    return {};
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
  std::string guessed_;
  int substitutions_ = 0;
};

/// `choices`, and each of them again with every other value of the variable `name`.
std::vector<Variables> with_each_option(std::vector<Variables> choices, const std::string& name) {
  const Variable variable = choices.front().at(name);
  std::vector<std::string> values = variable.selected;
  values.insert(values.end(), variable.options.begin(), variable.options.end());
  const std::size_t count = choices.size();
  for (auto value = values.begin(); value != values.end(); ++value) {
    if (std::find(values.begin(), value, *value) != value || variable.selected == std::vector{*value})
      continue;
    for (std::size_t i = 0; i < count && choices.size() < kMostQueries; ++i) {
      choices.push_back(choices[i]);
      choices.back()[name].selected = {*value};
    }
  }
  return choices;
}

}  // namespace

Result<std::vector<std::string>> expand_variables(std::string_view query, const Variables& variables) {
  Expander first(query, variables);
  ASSIGN_OR_RETURN(const std::string selected, first.run());
  std::vector<std::string> queries{selected};
  if (first.structural().empty()) return queries;

  std::vector<Variables> choices{variables};
  for (const auto& [name, variable] : variables) {
    if (first.structural().contains(name)) choices = with_each_option(std::move(choices), name);
  }
  for (const Variables& choice : choices) {
    const Result<std::string> other = Expander(query, choice).run();
    const bool is_new = other.ok() && std::count(queries.begin(), queries.end(), *other) == 0;
    if (is_new && parse_query(*other).ok()) queries.push_back(*other);
  }
  return queries;
}

}  // namespace sketchcar
