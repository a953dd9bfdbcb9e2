#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <map>

#include "precompute/manifest/manifest.h"
#include "precompute/store.h"
#include "promql/eval/evaluator.h"

namespace sketchcar::testing {

/// Raw samples, standing in for what Prometheus holds.
using Dataset = std::map<Labels, std::vector<Sample>>;

constexpr Millis kEpoch = 20'000 * kDay;
constexpr Dialect kVersion2{.version = {2, 42}};
constexpr Dialect kVersion3{};

/// The counter `requests`, the gauge `level` and the signed gauge `drift`, each by service and pod, every
/// 15s from kEpoch. Some restart, pause, end with a stale marker, or lie exactly on the grid.
Dataset rough_dataset(std::uint64_t seed, Millis length);

SampleBuffer buffer_of(const std::vector<Sample>& samples, TimeRange range = kAllTime);
ExprPtr parsed(std::string_view text);

/// A store with a clock that tests set, and ways to feed and ask it.
class StoreRig {
 public:
  explicit StoreRig(const Plan& plan, const Dialect& dialect = kVersion3, StoreOptions options = {});

  WriteOutcome write(const Dataset& data, TimeRange range);
  /// Writes a scrape at a time, with the clock following and maintenance in between.
  void stream(const Dataset& data, TimeRange range);
  /// Runs maintenance, and repairs from `upstream` if there is one, until nothing is pending.
  void settle(const Dataset* upstream = nullptr, const std::function<void()>& each_round = [] {});
  /// Does the next repair from `upstream`, and gives it. Nothing if none is due.
  std::optional<Repair> repair(const Dataset& upstream, const RepairLimits& limits = {kHour, 2});
  /// Requires a folder.
  Status checkpoint(std::string_view origin, std::int64_t log_segment = 0);

  Result<Answer> ask(std::string_view text, const Grid& grid, double target = 0);
  /// Requires a metric that the store has heard of.
  MetricStatus status_of(std::string_view metric) const;

  std::atomic<Millis> now = kEpoch;
  Dialect dialect;
  Store store;
  Manifest manifest{store};

 private:
  Millis longest_repair_ =
      kEndOfTime;  // As in backfill, a repair that fails is tried again at half the length.
};

/// A plan that reads the rough dataset's metrics, with no panes or tables.
Plan samples_only_plan();
/// The answer from raw samples, in which no store has a part.
Answer truth(const Dataset& data, std::string_view text, const Grid& grid,
             const Dialect& dialect = kVersion3);

/// Whether `answer` has the series and steps of `expected`, with values within the bound that it states.
::testing::AssertionResult keeps_its_word(const Result<Answer>& answer, const Answer& expected);

}  // namespace sketchcar::testing
