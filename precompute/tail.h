#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "promql/model/labels.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// Some series with their samples, as Prometheus had them at one moment.
class FetchedSeries {
 public:
  /// At most what a series takes, beside its labels: in buffers that may be half empty, and in the index of a
  /// query that reads it.
  static constexpr std::size_t bytes_for(std::size_t samples) { return 160 + 2 * samples * sizeof(Sample); }

  std::size_t size() const { return labels_.size(); }
  const Labels& labels(std::size_t index) const { return labels_[index]; }
  SampleSpan samples(std::size_t index) const {
    return samples_.span().slice(starts_[index], starts_[index + 1] - starts_[index]);
  }

  /// Starts a series, or continues the last one. Returns false if that would put its samples out of order.
  bool add(const Labels& labels, SampleSpan samples) {
    if (labels_.empty() || labels_.back() != labels) {
      labels_.push_back(labels);
      starts_.emplace_back();
    } else if (samples.times.front() <= samples_.span().times.back()) {
      return false;
    }
    samples_.append(samples);
    starts_.back() = samples_.size();
    return true;
  }

 private:
  std::vector<Labels> labels_;
  std::vector<std::size_t> starts_{0};  // Of each series in `samples_`, and then the size of that.
  SampleBuffer samples_;
};

/// What stands for the newest samples of one query's metrics. Remote write brings a scrape in pieces, so the
/// store's own samples past `complete_until` are not read at all, lest a query see half of one.
struct Tail {
  /// A metric that is not listed goes by the empty name, and if that is not listed either it is not read.
  Millis complete_until_of(std::string_view metric) const {
    auto found = complete_until.find(metric);
    if (found == complete_until.end()) found = complete_until.find("");
    return found != complete_until.end() ? found->second : kStartOfTime;
  }

  std::map<std::string, Millis, std::less<>> complete_until;
  /// From there up to this time, `parts` have every sample in the windows of the query. Where they overlap,
  /// they agree.
  Millis fetched_until = kStartOfTime;
  std::vector<std::shared_ptr<const FetchedSeries>> parts;
};

}  // namespace sketchcar
