#include "promql/model/sample.h"

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

SKETCHCAR_CPU_CLONES std::size_t count_stale(std::span<const double> values) {
  std::size_t count = 0;
  for (const double value : values) count += is_stale(value) ? 1 : 0;
  return count;
}

}  // namespace

std::size_t count_stale_markers(std::span<const double> values) { return count_stale(values); }

void SampleBuffer::grow(std::size_t capacity) {
  times_.resize(std::max(capacity, 2 * times_.size()));
  values_.resize(times_.size());
}

}  // namespace sketchcar
