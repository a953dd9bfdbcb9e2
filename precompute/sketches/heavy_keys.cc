#include "precompute/sketches/heavy_keys.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "precompute/sketches/packed_labels.h"
#include "precompute/sketches/packing.h"

namespace sketchcar {
namespace {

constexpr double kNoOthers = -std::numeric_limits<double>::infinity();

}  // namespace

HeavyKeys HeavyKeys::largest(const Matrix& weights, std::size_t step, std::size_t count) {
  using Entry = std::pair<double, std::size_t>;
  // The largest of the others stays in the heap too, at its top.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap;
  for (std::size_t row = 0; row < weights.rows(); ++row) {
    const double weight = weights.row(row).values[step];
    if (std::isnan(weight) || (heap.size() > count && weight <= heap.top().first)) continue;
    heap.emplace(weight, row);
    if (heap.size() > count + 1) heap.pop();
  }
  HeavyKeys keys;
  if (heap.size() > count) {
    keys.others = heap.top().first;
    heap.pop();
  }
  for (; !heap.empty(); heap.pop()) keys.named.push_back(weights.labels(heap.top().second));
  std::sort(keys.named.begin(), keys.named.end());
  return keys;
}

Result<HeavyKeys> HeavyKeys::unpack(std::string_view packed) {
  ByteReader in(packed);
  HeavyKeys keys;
  const auto others = read_raw<double>(in);
  if (others != kNoOthers) keys.others = others;
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    Labels key = read_labels(in);
    if (!keys.named.empty() && !(keys.named.back() < key)) in.fail();
    keys.named.push_back(std::move(key));
  }
  if (in.ok() && in.remaining() == 0 && !std::isnan(others)) return keys;
  return Error{ErrorCode::kCorrupt, "a list of heavy keys is damaged"};
}

void HeavyKeys::pack(std::string& out) const {
  append_raw(out, others.value_or(kNoOthers));
  append_varint(out, named.size());
  for (const Labels& key : named) append_labels(out, key);
}

}  // namespace sketchcar
