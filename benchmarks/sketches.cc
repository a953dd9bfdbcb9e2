// Each sketch's update (for each input, with packing), merge (of one packed sketch) and readout (of one
// answer from one packed sketch). The argument is the number of inputs.

#include <algorithm>

#include "benchmarks/measuring.h"
#include "precompute/sketches/count_min.h"
#include "precompute/sketches/count_sketch.h"
#include "precompute/sketches/hyperloglog.h"
#include "precompute/sketches/kll.h"

namespace sketchcar::benchmarks {
namespace {

using Batch = std::vector<WeightedKey>;

struct DDSketchUse {
  DDSketch sketch{kDDSketch.alpha};

  void clear() { sketch.clear(); }
  void add(const Batch& batch) {
    for (const WeightedKey& input : batch) sketch.add(input.weight);
  }
  void merge(std::string_view packed) { sketch.add_packed(packed); }
  double read(std::string_view packed) {
    clear();
    merge(packed);
    return sketch.quantile(0.9).value;
  }
};

struct KllUse {
  KllSketch sketch{kKll.k, 0};

  void clear() { sketch.restart(0); }
  void add(const Batch& batch) {
    for (const WeightedKey& input : batch) sketch.add(input.weight);
  }
  void merge(std::string_view packed) { sketch.add_packed(packed); }
  double read(std::string_view packed) {
    clear();
    merge(packed);
    return *sketch.quantile(0.9);
  }
};

struct HllUse {
  HyperLogLog sketch{kHll};

  void clear() { sketch.restart(0); }
  void add(const Batch& batch) {
    for (const WeightedKey& input : batch) sketch.add(input.key);
  }
  void merge(std::string_view packed) { sketch.add_packed(packed); }
  double read(std::string_view packed) {
    clear();
    merge(packed);
    return sketch.estimate().value;
  }
};

template <typename Sketch, const SketchParams& Params>
struct FrequencyUse {
  Sketch sketch{Params};
  std::uint64_t next_key = 0;

  void clear() { sketch.restart(0); }
  void add(const Batch& batch) { sketch.add(batch); }
  void merge(std::string_view packed) {
    benchmark::DoNotOptimize(sketch.merge(packed, Direction::kAdd).ok());
  }
  double read(std::string_view packed) {
    return sketch.estimate(FrequencySketch::View(packed), next_key++)->value;
  }
};
using CountMinUse = FrequencyUse<CountMin, kCountMin>;
using CountSketchUse = FrequencyUse<CountSketch, kCountSketch>;

Batch inputs(const benchmark::State& state) {
  Batch batch;
  for (const double value : gauge_values(static_cast<std::size_t>(state.range()))) {
    batch.push_back({batch.size(), value});
  }
  return batch;
}

template <typename Use>
void fill_and_pack(Use& use, const Batch& batch, std::string& packed) {
  use.clear();
  use.add(batch);
  packed.clear();
  use.sketch.pack(packed);
}

template <typename Use>
void update(benchmark::State& state) {
  // Given one small batch over and over, the processor would learn every branch of a sort.
  std::vector<Batch> batches(32, inputs(state));
  std::mt19937_64 dice(batches.size());
  for (Batch& batch : batches) std::shuffle(batch.begin(), batch.end(), dice);
  Use use;
  std::string packed;
  std::size_t round = 0;
  measure(state, batches[0].size(), [&] { fill_and_pack(use, batches[round++ % batches.size()], packed); });
  state.counters["bytes"] = static_cast<double>(packed.size());
}

template <typename Use>
void merge(benchmark::State& state) {
  constexpr std::size_t kParts = 8;
  Use use;
  std::string packed;
  fill_and_pack(use, inputs(state), packed);
  measure(state, kParts, [&] {
    use.clear();
    for (std::size_t part = 0; part < kParts; ++part) use.merge(packed);
  });
}

template <typename Use>
void readout(benchmark::State& state) {
  Use use;
  std::string packed;
  fill_and_pack(use, inputs(state), packed);
  measure(state, 1, [&] { benchmark::DoNotOptimize(use.read(packed)); });
}

void sizes(benchmark::internal::Benchmark* cases) { cases->Arg(600)->Arg(50'000); }

BENCHMARK(update<DDSketchUse>)->Apply(sizes);
BENCHMARK(merge<DDSketchUse>)->Apply(sizes);
BENCHMARK(readout<DDSketchUse>)->Apply(sizes);
BENCHMARK(update<KllUse>)->Apply(sizes);
BENCHMARK(merge<KllUse>)->Apply(sizes);
BENCHMARK(readout<KllUse>)->Apply(sizes);
BENCHMARK(update<HllUse>)->Apply(sizes);
BENCHMARK(merge<HllUse>)->Apply(sizes);
BENCHMARK(readout<HllUse>)->Apply(sizes);
BENCHMARK(update<CountMinUse>)->Apply(sizes);
BENCHMARK(merge<CountMinUse>)->Apply(sizes);
BENCHMARK(readout<CountMinUse>)->Apply(sizes);
BENCHMARK(update<CountSketchUse>)->Apply(sizes);
BENCHMARK(merge<CountSketchUse>)->Apply(sizes);
BENCHMARK(readout<CountSketchUse>)->Apply(sizes);

}  // namespace
}  // namespace sketchcar::benchmarks
