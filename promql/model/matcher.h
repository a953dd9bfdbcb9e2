#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "promql/model/dialect.h"
#include "promql/model/labels.h"
#include "promql/model/result.h"

namespace sketchcar {

enum class MatchType { kEqual, kNotEqual, kRegex, kNotRegex };

/// One condition on a label. Cheap to copy, and safe to share between threads.
class Matcher {
 public:
  /// A regex is anchored at both ends, and its dot follows `version`. Fails with kBadData if it is invalid.
  static Result<Matcher> create(std::string name, MatchType type, std::string value,
                                PrometheusVersion version);
  static Matcher equal(std::string name, std::string value);

  const std::string& name() const { return name_; }
  MatchType type() const { return type_; }
  const std::string& value() const { return value_; }

  bool matches(std::string_view label_value) const;  // A missing label is the empty value.
  bool matches(const Labels& labels) const { return matches(labels.get(name_)); }

  /// Every value that it accepts, sorted, where that is a known list: `="a"`, `=~"(a|b\\.c)"`. Else null.
  const std::vector<std::string>* accepted_values() const;

  friend bool operator==(const Matcher& a, const Matcher& b) {
    return a.type_ == b.type_ && a.name_ == b.name_ && a.value_ == b.value_;
  }

 private:
  struct Compiled;
  Matcher() = default;

  std::string name_;
  MatchType type_ = MatchType::kEqual;
  std::string value_;
  std::shared_ptr<const Compiled> compiled_;
};

/// The series that satisfy every matcher. A metric name is a matcher on `__name__` like any other.
struct Selector {
  std::vector<Matcher> matchers;

  bool matches(const Labels& labels) const;
  /// The metric names that it can select, sorted, or nothing where they are no known list.
  std::optional<std::vector<std::string>> metric_names() const;
};

}  // namespace sketchcar
