#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "promql/model/result.h"
#include "promql/model/time.h"

namespace sketchcar {

struct PrometheusVersion {
  int major = 3;
  int minor = 5;

  /// Reads "3.5", "2.42.0+ds" or "v3.1.0-rc.0". Fails on a major version other than 2 or 3.
  static Result<PrometheusVersion> parse(std::string_view text);
  std::string to_string() const;
  friend auto operator<=>(const PrometheusVersion&, const PrometheusVersion&) = default;
};

/// The newest whose source has been read. docs/contributing.md says which have been run.
constexpr PrometheusVersion kNewestKnownVersion{3, 14};

/// Everything about one Prometheus server, other than its data, that decides what a query means.
struct Dialect {
  PrometheusVersion version;
  Millis lookback = 5 * kMinute;
  Millis default_subquery_step = kMinute;  ///< The global evaluation interval.
  bool has_experimental_functions = false;

  bool since(int major, int minor) const { return version >= PrometheusVersion{major, minor}; }

  /// How far before its end a window of `length` starts: 3.0 left out the sample on the left edge.
  Millis reach(Millis length) const { return version.major >= 3 ? length - 1 : length; }

  friend bool operator==(const Dialect&, const Dialect&) = default;
};

}  // namespace sketchcar
