#pragma once

#include <span>
#include <string>
#include <vector>

#include "promql/model/dialect.h"

namespace sketchcar {

bool is_named_like_counter(std::string_view name);

/// The remarks that Prometheus attaches to a successful answer, each once, where its version has them.
class Notes {
 public:
  explicit Notes(PrometheusVersion version) : version_(version) {}

  void warn(std::string_view text);
  void inform(std::string_view text);
  /// For one that names its input metric only before 3.7.
  void inform_of_input(std::string_view text, std::string_view metric_name = {});
  /// For a series that has a value under rate() or increase().
  void check_counter(std::string_view metric_name);
  /// Warns of the first of `phis` that is no valid quantile.
  void check_quantiles(std::span<const double> phis);

  bool includes(const Notes& others) const;
  const std::vector<std::string>& warnings() const { return warnings_; }
  const std::vector<std::string>& infos() const { return infos_; }

 private:
  void add(std::vector<std::string>& list, std::string_view kind, std::string_view text);

  PrometheusVersion version_;
  std::vector<std::string> warnings_;
  std::vector<std::string> infos_;
};

}  // namespace sketchcar
