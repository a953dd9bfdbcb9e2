#include "precompute/sketches/frequency_sketch.h"

#include <algorithm>
#include <cmath>

#include "precompute/sketches/packing.h"

namespace sketchcar {
namespace {

constexpr char kSparse = 0;
constexpr char kDense = 1;
constexpr std::size_t kHeaderBytes = sizeof(std::uint64_t) + sizeof(FrequencySketch::Totals) + 1;
constexpr std::size_t kSparseEntryBytes = sizeof(std::uint32_t) + sizeof(double);

}  // namespace

FrequencySketch::View::View(std::string_view packed)
    : seed_(load_raw<std::uint64_t>(packed.data())),
      totals_(load_raw<Totals>(packed.data() + sizeof seed_)),
      is_dense_(packed[kHeaderBytes - 1] == kDense),
      body_(packed.substr(kHeaderBytes)) {}

std::size_t FrequencySketch::View::entries() const {
  return is_dense_ ? body_.size() / sizeof(double) : body_.size() / kSparseEntryBytes;
}

std::uint32_t FrequencySketch::View::index_of(std::size_t entry) const {
  return is_dense_ ? static_cast<std::uint32_t>(entry)
                   : load_raw<std::uint32_t>(&body_[entry * kSparseEntryBytes]);
}

double FrequencySketch::View::value_of(std::size_t entry) const {
  return load_raw<double>(
      &body_[is_dense_ ? entry * sizeof(double) : entry * kSparseEntryBytes + sizeof(std::uint32_t)]);
}

double FrequencySketch::View::counter(std::uint32_t index) const {
  if (is_dense_) return value_of(index);
  if (entries() == 0) return 0;
  std::size_t first = 0;
  for (std::size_t count = entries(); count > 1; count -= count / 2) {
    first += index_of(first + count / 2) <= index ? count / 2 : 0;
  }
  return index_of(first) == index ? value_of(first) : 0;
}

double FrequencySketch::View::noise(std::uint32_t width, double share) const {
  if (noise_) return *noise_;
  const auto above = static_cast<std::size_t>(share * width);
  double highest = 0;
  std::vector<double> row;
  for (std::size_t entry = 0; entry < entries(); ++entry) {
    row.push_back(value_of(entry));
    if (entry + 1 < entries() && index_of(entry + 1) / width == index_of(entry) / width) continue;
    if (row.size() > above) {
      std::ranges::nth_element(row, row.begin() + static_cast<std::ptrdiff_t>(above), std::greater());
      highest = std::max(highest, row[above]);
    }
    row.clear();
  }
  return noise_.emplace(highest);
}

FrequencySketch::FrequencySketch(const SketchParams& params)
    : width_(params.width), depth_(params.depth), seed_(params.seed) {}

void FrequencySketch::restart(std::uint64_t seed) {
  if (!lists_touched()) std::ranges::fill(counters_, 0);
  for (const std::uint32_t index : touched_) counters_[index] = 0;
  touched_.clear();
  totals_ = {};
  seed_ = seed;
}

std::vector<std::uint32_t> FrequencySketch::indexes_in_use() const {
  std::vector<std::uint32_t> indexes;
  if (lists_touched()) {
    indexes = touched_;
    std::sort(indexes.begin(), indexes.end());
    indexes.erase(std::unique(indexes.begin(), indexes.end()), indexes.end());
    std::erase_if(indexes, [&](std::uint32_t index) { return counters_[index] == 0; });
    return indexes;
  }
  indexes.resize(counters_.size());
  std::size_t count = 0;
  for (std::uint32_t index = 0; index < counters_.size(); ++index) {
    indexes[count] = index;
    count += counters_[index] != 0 ? 1 : 0;
  }
  indexes.resize(count);
  return indexes;
}

void FrequencySketch::pack(std::string& out) const {
  const std::vector<std::uint32_t> indexes = indexes_in_use();
  if (indexes.empty() && totals_.norm == 0 && totals_.keys == 0 && totals_.refused == 0) return;
  append_raw(out, seed_);
  append_raw(out, totals_);
  if (indexes.size() * kSparseEntryBytes >= size() * sizeof(double)) {
    out += kDense;
    append_raw(out, std::span<const double>(counters_));
    return;
  }
  out += kSparse;
  for (const std::uint32_t index : indexes) {
    append_raw(out, index);
    append_raw(out, counters_[index]);
  }
}

Status FrequencySketch::merge(std::string_view packed, Direction direction) {
  if (packed.empty()) return {};
  const View other(packed);
  if (other.seed() != seed_) return Error{ErrorCode::kCorrupt, "sketches with different seeds cannot merge"};
  const double sign = direction == Direction::kAdd ? 1 : -1;
  totals_.norm += sign * other.totals().norm;
  totals_.keys += sign * other.totals().keys;
  totals_.refused += sign * other.totals().refused;
  for (std::size_t entry = 0; entry < other.entries(); ++entry) {
    add_to(other.index_of(entry), sign * other.value_of(entry));
  }
  return {};
}

Status FrequencySketch::check_packed(std::string_view packed) const {
  if (packed.empty()) return {};
  const auto damaged = [] { return Error{ErrorCode::kCorrupt, "a sketch of sums by key is damaged"}; };
  if (packed.size() < kHeaderBytes) return damaged();
  const View view(packed);
  const bool fits = view.is_dense_
                        ? view.body_.size() == size() * sizeof(double)
                        : packed[kHeaderBytes - 1] == kSparse && view.body_.size() % kSparseEntryBytes == 0;
  const Totals& totals = view.totals();
  if (!fits || !std::isfinite(totals.norm + totals.keys + totals.refused)) return damaged();
  for (std::size_t entry = 0; entry < view.entries(); ++entry) {
    const bool ascends = entry == 0 || view.index_of(entry - 1) < view.index_of(entry);
    if (!ascends || view.index_of(entry) >= size() || !std::isfinite(view.value_of(entry))) return damaged();
  }
  return {};
}

}  // namespace sketchcar
