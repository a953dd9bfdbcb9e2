#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "precompute/store.h"
#include "promql/eval/evaluator.h"
#include "sidecar/support/heap_trimmer.h"
#include "sidecar/write/receiver.h"

// What the cases of the scale benchmark share. A failure or a wrong answer throws std::runtime_error.
namespace sketchcar::benchmarks {

constexpr Millis kFirstScrape = 20'000 * kDay;
constexpr Millis kPanelStep = 15 * kSecond;
constexpr std::size_t kPatterns = 7;

struct Elapsed {
  double cpu = 0;  ///< Of the whole process, in seconds like the next.
  double wall = 0;
};
Elapsed time_of(const std::function<void()>& work);
double quantile_of(std::vector<double> values, double quantile);

/// Pods that each export 100 series of the metric `load`, as remote write 1.0 requests of 2,000 series.
class Pods {
 public:
  enum class Kind { kCounter, kGauge };

  /// Before each scrape, a share `churn` of the pods is replaced, the oldest first.
  Pods(std::size_t series, Kind kind, double churn = 0);

  std::size_t series() const { return series_; }
  /// Every live series' sample at `time`, and stale markers for those that have just ended.
  std::vector<HttpRequest> scrape(Millis time);
  /// What a scrape at `time` holds for the live series whose label `pattern` is this number.
  std::vector<double> values_of(std::size_t pattern, Millis time) const;

 private:
  /// A pod's encoded series. They are equally long, so a scrape patches them in place.
  struct Pod {
    std::size_t serial = 0;
    std::string encoded;
  };

  Pod next_pod();
  double value(const Pod& pod, std::size_t index, Millis time) const;
  void stamp(Pod& pod, Millis time, bool is_stale) const;

  std::size_t series_;
  Kind kind_;
  std::size_t replaced_per_scrape_;
  std::size_t serials_ = 0;
  std::vector<Pod> pods_;
};

/// A store behind a remote write receiver, under the optimizer's plan for `queries` over `pods`.
class Rig {
 public:
  Rig(const Pods& pods, Millis interval, Millis retention, const std::vector<std::string>& queries);

  void write(const HttpRequest& request);  // Safe on any thread, like ask().
  void write(const std::vector<HttpRequest>& requests);
  void maintain();
  /// Does a range query's work short of HTTP: parses, evaluates and renders.
  Answer ask(const std::string& query, Millis end, Millis span) const;
  /// Asks for the exact sum of each pattern at `time`, and checks it against the pods' own values.
  void check_sums(const Pods& pods, Millis time) const;

  StoreStatus status() const { return store_.status(); }

 private:
  Store store_;
  WriteReceiver receiver_;
  HeapTrimmer heap_;
};

/// Checks the last value of each pattern's row, within the bound that the answer states.
void check_last_values(const Answer& answer, const std::function<double(std::size_t pattern)>& truth);

}  // namespace sketchcar::benchmarks
