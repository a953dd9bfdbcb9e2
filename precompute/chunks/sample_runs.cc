#include "precompute/chunks/sample_runs.h"

#include <algorithm>

namespace sketchcar {

void drop_stale_markers(SampleBuffer& samples) {
  const std::span<const double> values = samples.span().values;
  auto kept = static_cast<std::size_t>(std::ranges::find_if(values, is_stale) - values.begin());
  for (std::size_t i = kept; i < samples.size(); ++i) {
    samples.times()[kept] = samples.times()[i];
    samples.values()[kept] = samples.values()[i];
    kept += is_stale(samples.values()[i]) ? 0 : 1;
  }
  samples.resize(kept);
}

void join_runs(SampleBuffer& samples, std::size_t first, std::size_t second) {
  if (!runs_overlap(samples.span().times, first, second)) return;
  const Millis* const times = samples.times();
  const auto shared =
      static_cast<std::size_t>(std::lower_bound(times + first, times + second, times[second]) - times);
  SampleBuffer copy;
  copy.append(samples.span().slice(shared, samples.size() - shared));
  const SampleSpan left = copy.span().slice(0, second - shared);
  const SampleSpan right = copy.span().slice(left.size(), copy.size() - left.size());
  samples.resize(shared);
  std::size_t next = 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (; next < right.size() && right.times[next] <= left.times[i]; ++next) {
      if (right.times[next] < left.times[i]) samples.push_back(right[next]);
    }
    samples.push_back(left[i]);
  }
  samples.append(right.slice(next, right.size() - next));
}

}  // namespace sketchcar
