#include "promql/model/matcher.h"

#include <re2/re2.h>

#include <algorithm>

#include "promql/model/go_regex.h"
#include "promql/model/simple_regex.h"

namespace sketchcar {
namespace {

// Room for some 20,000 pod names.
constexpr std::size_t kMaxRegexBytes = std::size_t{1} << 20;

}  // namespace

/// Exactly one member is set.
struct Matcher::Compiled {
  std::vector<std::string> equal_to;
  std::unique_ptr<const SimpleRegex> simple;
  std::shared_ptr<const RE2> general;

  bool matches(std::string_view text) const {
    return simple ? simple->matches(text) : RE2::FullMatch({text.data(), text.size()}, *general);
  }
};

Result<Matcher> Matcher::create(std::string name, MatchType type, std::string value,
                                PrometheusVersion version) {
  if (type == MatchType::kEqual) return equal(std::move(name), std::move(value));
  Matcher matcher;
  matcher.name_ = std::move(name);
  matcher.type_ = type;
  matcher.value_ = std::move(value);
  if (type == MatchType::kNotEqual) return matcher;

  if (matcher.value_.size() > kMaxRegexBytes) {
    return make_error(ErrorCode::kTooLarge, "the regex for label {:?} has {} bytes; the limit is {}",
                      matcher.name_, matcher.value_.size(), kMaxRegexBytes);
  }
  auto compiled = std::make_shared<Compiled>();
  compiled->simple = SimpleRegex::compile(matcher.value_, version.major >= 3);
  if (!compiled->simple) {
    ASSIGN_OR_RETURN(compiled->general, compile_go_regex(matcher.value_, version));
  }
  matcher.compiled_ = std::move(compiled);
  return matcher;
}

Matcher Matcher::equal(std::string name, std::string value) {
  auto compiled = std::make_shared<Compiled>();
  compiled->equal_to.push_back(value);
  Matcher matcher;
  matcher.name_ = std::move(name);
  matcher.value_ = std::move(value);
  matcher.compiled_ = std::move(compiled);
  return matcher;
}

bool Matcher::matches(std::string_view label_value) const {
  switch (type_) {
    case MatchType::kEqual: return label_value == value_;
    case MatchType::kNotEqual: return label_value != value_;
    case MatchType::kRegex: return compiled_->matches(label_value);
    case MatchType::kNotRegex: return !compiled_->matches(label_value);
  }
  return false;
}

const std::vector<std::string>* Matcher::accepted_values() const {
  if (type_ == MatchType::kEqual) return &compiled_->equal_to;
  return type_ == MatchType::kRegex && compiled_->simple ? compiled_->simple->literals() : nullptr;
}

bool Selector::matches(const Labels& labels) const {
  return std::all_of(matchers.begin(), matchers.end(),
                     [&labels](const Matcher& matcher) { return matcher.matches(labels); });
}

std::optional<std::vector<std::string>> Selector::metric_names() const {
  const auto listing = std::find_if(matchers.begin(), matchers.end(), [](const Matcher& matcher) {
    return matcher.name() == kNameLabel && matcher.accepted_values() != nullptr;
  });
  if (listing == matchers.end()) return std::nullopt;
  std::vector<std::string> names = *listing->accepted_values();
  for (const Matcher& matcher : matchers) {
    if (matcher.name() != kNameLabel) continue;
    std::erase_if(names, [&matcher](const std::string& name) { return !matcher.matches(name); });
  }
  return names;
}

}  // namespace sketchcar
