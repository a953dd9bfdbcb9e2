#include "precompute/sketches/ddsketch.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "precompute/encoding/byte_stream.h"
#include "precompute/sketches/bucket_mapping.h"
#include "promql/functions/statistics.h"
#include "promql/model/sample.h"

namespace sketchcar {
namespace {

constexpr auto kPageSize = static_cast<std::int32_t>(BucketPage::kSize);
/// Ranks are worked out in doubles, which count exactly up to here.
constexpr std::uint64_t kMaxCount = std::uint64_t{1} << 53;

struct PageHeader {
  std::int64_t id_step;
  PageForm form;
};

std::uint8_t* write_header(std::uint8_t* out, PageHeader header) {
  return write_varint(out, 4 * zigzag(header.id_step) + static_cast<std::uint64_t>(header.form));
}

PageHeader read_header(ByteReader& in) {
  const std::uint64_t word = in.varint();
  return {static_cast<std::int64_t>(unzigzag(word / 4)), static_cast<PageForm>(word % 4)};
}

Estimate exactly(double value) { return {value, value, value}; }

Error corrupt(std::string_view why) { return make_error(ErrorCode::kCorrupt, "a packed sketch {}", why); }

}  // namespace

DDSketch::DDSketch(double alpha) : mapping_(&BucketMapping::shared(alpha)) {}

double DDSketch::alpha() const { return mapping_->alpha(); }

std::size_t DDSketch::memory_bytes() const {
  return pages_.capacity() * sizeof(BucketPage) + places_.capacity() * sizeof(PagePlace);
}

inline BucketPage& DDSketch::page(std::int32_t id) {
  std::uint32_t& hint = hints_[id == 0 ? kHints : static_cast<std::uint32_t>(id) % kHints];
  if (hint >= places_.size() || pages_[hint].id != id) [[unlikely]] {
    hint = find_or_add_page(id);
  }
  return pages_[hint];
}

std::uint32_t DDSketch::find_or_add_page(std::int32_t id) {
  const auto at = std::partition_point(places_.begin(), places_.end(),
                                       [id](const PagePlace& place) { return place.id < id; });
  if (at != places_.end() && at->id == id) return at->index;
  const auto index = static_cast<std::uint32_t>(pages_.size());
  pages_.emplace_back().id = id;
  places_.insert(at, {id, index});
  return index;
}

inline void DDSketch::change(std::span<const double> values, std::uint64_t by) {
  const BucketMapping& mapping = *mapping_;
  std::uint64_t changed = 0;
  for (const double value : values) {
    if (is_stale(value)) continue;
    const std::int32_t key = mapping.key_of(value);
    BucketPage& holder = page(key >> BucketPage::kOffsetBits);
    holder.counts[key & (kPageSize - 1)] += by;
    holder.total += by;
    changed += by;
  }
  count_ += changed;
}

void DDSketch::add(double value) { change({&value, 1}, 1); }

void DDSketch::add(std::span<const double> values) { change(values, 1); }

void DDSketch::remove(std::span<const double> values) { change(values, ~std::uint64_t{0}); }

void DDSketch::clear() {
  count_ = 0;
  pages_.clear();
  places_.clear();
}

void DDSketch::pack(std::string& out) const {
  std::array<std::uint8_t, kMaxVarintBytes + BucketPage::kMaxPackedBytes> buffer;
  std::int32_t previous_id = 0;
  for (const auto [id, index] : places_) {
    const BucketPage& holder = pages_[index];
    if (holder.total == 0) continue;
    const PageForm form = holder.best_form();
    const std::uint8_t* const end = holder.pack(form, write_header(buffer.data(), {id - previous_id, form}));
    out.append(reinterpret_cast<const char*>(buffer.data()), static_cast<std::size_t>(end - buffer.data()));
    previous_id = id;
  }
}

void DDSketch::change_packed(std::string_view packed, Direction direction) {
  std::int32_t id = 0;
  for (ByteReader in(packed); in.remaining() != 0;) {
    const PageHeader header = read_header(in);
    id += static_cast<std::int32_t>(header.id_step);
    BucketPage& holder = page(id);
    const std::uint64_t total_before = holder.total;
    holder.merge(header.form, in, direction);
    count_ += holder.total - total_before;
  }
}

void DDSketch::add_packed(std::string_view packed) { change_packed(packed, Direction::kAdd); }

void DDSketch::remove_packed(std::string_view packed) { change_packed(packed, Direction::kRemove); }

bool DDSketch::contains_packed(std::string_view packed) const {
  DDSketch rest = *this;
  rest.remove_packed(packed);
  return std::ranges::all_of(rest.pages_, [](const BucketPage& holder) {
    return std::ranges::max(holder.counts) <= kMaxCount;  // A count that went below zero has wrapped round.
  });
}

Status DDSketch::check_packed(std::string_view packed) const {
  std::int64_t id = 0;
  std::uint64_t total = 0;
  for (ByteReader in(packed); in.remaining() != 0;) {
    const bool is_first = in.remaining() == packed.size();
    const PageHeader header = read_header(in);
    BucketPage holder;
    holder.merge(header.form, in, Direction::kAdd);
    if (!in.ok()) return corrupt("is cut short");
    if (!is_first && header.id_step <= 0) return corrupt("has its pages out of order");
    id += header.id_step;
    if (holder.total == 0 || !mapping_->is_key(id)) return corrupt("has an empty or impossible page");
    for (std::int32_t offset = 0; offset < kPageSize; ++offset) {
      const std::uint64_t count = holder.counts[offset];
      if (count != 0 && !mapping_->is_key(id * kPageSize + offset))
        return corrupt("has an impossible bucket");
      if (count > kMaxCount - total) return corrupt("counts too many values");
      total += count;
    }
  }
  return {};
}

DDSketch::RankedBucket DDSketch::bucket_at(std::uint64_t rank) const {
  const PagePlace* place = places_.data();
  for (; rank >= pages_[place->index].total; ++place) rank -= pages_[place->index].total;
  // Counting every bucket that ends at or before the rank beats stopping at an unpredictable one.
  std::int32_t offset = 0;
  std::int32_t next_offset = 0;
  std::uint64_t seen = 0;
#pragma GCC unroll 8
  for (const std::uint64_t count : pages_[place->index].counts) {
    seen += count;
    offset += static_cast<std::int32_t>(seen <= rank);
    next_offset += static_cast<std::int32_t>(seen <= rank + 1);
  }
  const std::int32_t first_key = place->id * kPageSize;
  return {first_key + offset,
          next_offset < kPageSize ? std::optional(first_key + next_offset) : std::nullopt};
}

Estimate DDSketch::at_rank(std::uint64_t rank) const { return mapping_->bucket(bucket_at(rank).key); }

Estimate DDSketch::quantile(double phi) const {
  if (const std::optional<double> fixed = quantile_out_of_range(phi)) return exactly(*fixed);
  const QuantileRanks ranks(phi, count_);
  const RankedBucket found = bucket_at(ranks.lower);
  const Estimate below = mapping_->bucket(found.key);
  Estimate above = below;
  if (ranks.upper > ranks.lower && found.next_key != found.key) {
    above = found.next_key ? mapping_->bucket(*found.next_key) : at_rank(ranks.upper);
  }
  // Rounding is monotone, so PromQL's own formula takes the buckets' ends to ends around its answer.
  return {ranks.blend(below.value, above.value), ranks.blend(below.low, above.low),
          ranks.blend(below.high, above.high)};
}

}  // namespace sketchcar
