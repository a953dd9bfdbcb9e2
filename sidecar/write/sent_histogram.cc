#include "sidecar/write/sent_histogram.h"

#include <cmath>
#include <numeric>

#include "sidecar/write/wire_format.h"

namespace sketchcar {
namespace {

using Kind = Component::Kind;

template <typename... Args>
Error malformed(fmt::format_string<Args...> fault, Args&&... args) {
  return {ErrorCode::kBadData, "a native histogram " + fmt::format(fault, std::forward<Args>(args)...)};
}

/// Past the limit, the list grows no further, and split() refuses it.
template <typename Item>
void add_item(std::vector<Item>& items, Item item) {
  if (items.size() <= Marker::kMostComponents) items.push_back(item);
}

SentHistogram::Span read_span(protozero::pbf_reader reader) {
  SentHistogram::Span span;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint_field(1): span.offset = reader.get_sint32(); break;
      case varint_field(2): span.length = reader.get_uint32(); break;
      default: skip_unknown(reader, 2);
    }
  }
  return span;
}

// Protobuf lets a list come packed, one by one, or as a mix.
void read_doubles(protozero::pbf_reader& reader, std::vector<double>& out) {
  if (reader.tag_and_type() == double_field(reader.tag())) return add_item(out, reader.get_double());
  if (reader.tag_and_type() != bytes_field(reader.tag())) return skip_unknown(reader, reader.tag());
  for (const double value : reader.get_packed_double()) add_item(out, value);
}

void read_deltas(protozero::pbf_reader& reader, std::vector<double>& counts) {
  const auto add = [&counts](std::int64_t delta) {
    add_item(counts, (counts.empty() ? 0 : counts.back()) + static_cast<double>(delta));
  };
  if (reader.tag_and_type() == varint_field(reader.tag())) return add(reader.get_sint64());
  if (reader.tag_and_type() != bytes_field(reader.tag())) return skip_unknown(reader, reader.tag());
  for (const std::int64_t delta : reader.get_packed_sint64()) add(delta);
}

Status split_side(const SentHistogram::Side& side, Kind kind, std::int64_t least, std::int64_t most,
                  std::vector<ComponentValue>& components) {
  const char* const name = kind == Kind::kPositive ? "positive" : "negative";
  std::int64_t index = 0;
  std::size_t used = 0;
  for (const SentHistogram::Span& span : side.spans) {
    if (span.offset < 0 && &span != side.spans.data()) return malformed("has {} spans that overlap", name);
    if (span.length > side.counts.size() - used)
      return malformed("has fewer {} buckets than its spans need", name);
    index += std::clamp<std::int64_t>(span.offset, INT32_MIN, INT32_MAX);
    for (const std::size_t end = used + span.length; used < end; ++used, ++index) {
      if (index < least || index > most)
        return malformed("has a {} bucket, {}, for which there is no bound", name, index);
      if (side.counts[used] != 0) components.push_back({{kind, static_cast<int>(index)}, side.counts[used]});
    }
  }
  return used == side.counts.size() ? Status() : malformed("has more {} buckets than its spans hold", name);
}

Status check_layout(const SentHistogram& histogram) {
  const std::vector<double>& bounds = histogram.custom_bounds;
  if (histogram.schema != Histogram::kCustomSchema) {
    if (histogram.schema < Histogram::kCoarsestSchema || histogram.schema > Histogram::kFinestSchema)
      return malformed("has the schema {}, which is neither from -4 to 8 nor -53", histogram.schema);
    if (!(histogram.zero_threshold >= 0))
      return malformed("has the zero threshold {}", histogram.zero_threshold);
    return bounds.empty() ? Status() : malformed("has both an exponential schema and custom bounds");
  }
  if (histogram.zero_count != 0 || histogram.zero_threshold != 0 || !histogram.negative.counts.empty())
    return malformed("has custom bounds, and a zero bucket or negative buckets");
  const bool do_rise = std::ranges::all_of(bounds, [](double bound) { return bound < HUGE_VAL; }) &&
                       std::ranges::adjacent_find(bounds, std::greater_equal()) == bounds.end();
  return do_rise ? Status() : malformed("has custom bounds that do not rise, or that include +Inf");
}

Status add_components(const SentHistogram& histogram, std::vector<ComponentValue>& components) {
  constexpr std::size_t kTotals = 4;
  constexpr std::size_t kMostBuckets = Marker::kMostComponents - kTotals;
  const std::size_t listed =
      histogram.positive.counts.size() + histogram.negative.counts.size() + histogram.custom_bounds.size();
  if (std::max({listed, histogram.positive.spans.size(), histogram.negative.spans.size()}) > kMostBuckets)
    return malformed("has more than {} buckets and bounds", kMostBuckets);
  RETURN_IF_ERROR(check_layout(histogram));
  components.push_back({{Kind::kCount}, histogram.count});
  for (const ComponentValue total :
       {ComponentValue{{Kind::kSum}, histogram.sum}, ComponentValue{{Kind::kZeroCount}, histogram.zero_count},
        ComponentValue{{Kind::kZeroThreshold}, histogram.zero_threshold}}) {
    if (std::bit_cast<std::uint64_t>(total.value) != 0) components.push_back(total);
  }
  for (int index = 0; const double bound : histogram.custom_bounds)
    components.push_back({{Kind::kBound, index++}, bound});
  const bool is_custom = histogram.schema == Histogram::kCustomSchema;
  const std::int64_t least = is_custom ? 0 : -Component::kFurthestIndex;
  const std::int64_t most = is_custom ? std::ssize(histogram.custom_bounds) : Component::kFurthestIndex;
  RETURN_IF_ERROR(split_side(histogram.positive, Kind::kPositive, least, most, components));
  return split_side(histogram.negative, Kind::kNegative, least, most, components);
}

}  // namespace

void SentHistogram::read(std::string_view message) {
  constexpr std::int32_t kGaugeHint = 3;
  time = schema = 0;
  count = sum = zero_threshold = zero_count = 0;
  is_gauge = false;
  has_whole_counts = true;
  for (Side* side : {&positive, &negative}) {
    side->spans.clear();
    side->counts.clear();
  }
  custom_bounds.clear();
  for (protozero::pbf_reader reader = read_message(message); reader.next();) {
    const std::uint32_t tag = reader.tag();
    if (tag == 9 || tag == 12) {
      read_deltas(reader, (tag == 9 ? negative : positive).counts);
    } else if (tag == 10 || tag == 13 || tag == 16) {
      read_doubles(reader, tag == 16 ? custom_bounds : (tag == 10 ? negative : positive).counts);
    } else {
      has_whole_counts = has_whole_counts && tag != 2;
      switch (reader.tag_and_type()) {
        case varint_field(1): count = static_cast<double>(reader.get_uint64()); break;
        case double_field(2): count = reader.get_double(); break;
        case double_field(3): sum = reader.get_double(); break;
        case varint_field(4): schema = reader.get_sint32(); break;
        case double_field(5): zero_threshold = reader.get_double(); break;
        case varint_field(6): zero_count = static_cast<double>(reader.get_uint64()); break;
        case double_field(7): zero_count = reader.get_double(); break;
        case bytes_field(8): add_item(negative.spans, read_span(reader.get_message())); break;
        case bytes_field(11): add_item(positive.spans, read_span(reader.get_message())); break;
        case varint_field(14): is_gauge = reader.get_enum() == kGaugeHint; break;
        case varint_field(15): time = reader.get_int64(); break;
        default: skip_unknown(reader, 16);
      }
    }
  }
}

Status SentHistogram::check_counts() const {
  if (is_stale(sum)) return {};
  double in_buckets = zero_count;
  for (const Side* side : {&positive, &negative}) {
    if (std::ranges::any_of(side->counts, [](double one) { return one < 0; }))
      return malformed("has a bucket with a negative count");
    in_buckets = std::accumulate(side->counts.begin(), side->counts.end(), in_buckets);
  }
  // NaN observations are in no bucket, and larger numbers have been rounded.
  if (!has_whole_counts || count >= 0x1p53 || count == in_buckets || (std::isnan(sum) && count > in_buckets))
    return {};
  return malformed("has the count {}, but {} observations in its buckets", count, in_buckets);
}

Result<Sample> SentHistogram::split(std::vector<ComponentValue>& components) const {
  if (is_stale(sum)) return Sample{time, stale_marker()};
  const std::size_t first = components.size();
  if (const Status added = add_components(*this, components); !added.ok()) {
    components.resize(first);
    return added.error();
  }
  return Sample{time, Marker{components.size() - first, static_cast<int>(schema), is_gauge}.value()};
}

}  // namespace sketchcar
