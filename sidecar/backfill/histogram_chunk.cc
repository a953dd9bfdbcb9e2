#include "sidecar/backfill/histogram_chunk.h"

#include <array>
#include <cmath>

#include "sidecar/backfill/chunk_bits.h"

namespace sketchcar {
namespace {

/// Up to eight ones, and a zero if they are fewer, tell how wide the number is.
unsigned read_width(BitReader& in) {
  constexpr std::array<unsigned, 9> kWidths{0, 3, 6, 9, 12, 18, 25, 56, 64};
  const auto ones = static_cast<unsigned>(std::min(std::countl_one(in.peek()), 8));
  in.skip(std::min(ones + 1, 8U));
  return kWidths[ones];
}

std::uint64_t read_unsigned(BitReader& in) {
  const unsigned width = read_width(in);
  return width == 0 ? 0 : in.read(width);
}

/// In two's complement, so that sums wrap.
std::uint64_t read_signed(BitReader& in) {
  const unsigned width = read_width(in);
  return width == 0 ? 0 : in.read_signed(width);
}

double read_double(BitReader& in) { return std::bit_cast<double>(in.read(64)); }

/// Returns how many buckets the spans have, or too many.
std::size_t read_spans(BitReader& in, std::vector<SentHistogram::Span>& spans) {
  std::size_t buckets = 0;
  for (std::uint64_t left = read_unsigned(in); left > 0 && !in.has_overrun(); --left) {
    const std::uint64_t length = read_unsigned(in);
    spans.push_back({static_cast<std::int64_t>(read_signed(in)), length});
    buckets += std::min<std::uint64_t>(length, UINT32_MAX);
  }
  return buckets;
}

/// Sizes the counts too. Returns false if the chunk is too short for them.
bool read_layout(BitReader& in, std::size_t chunk_bytes, SentHistogram& out) {
  // A byte stands for 0, for a power of two, or for the 64 bits that follow.
  constexpr int kThresholdBias = 243;
  const auto threshold = static_cast<int>(in.read(8));
  out.zero_threshold = threshold == 0     ? 0
                       : threshold == 255 ? read_double(in)
                                          : std::ldexp(0.5, threshold - kThresholdBias);
  out.schema = static_cast<std::int64_t>(read_signed(in));
  for (SentHistogram::Side* side : {&out.positive, &out.negative}) {
    const std::size_t buckets = read_spans(in, side->spans);
    if (buckets > 8 * chunk_bytes) return false;
    side->counts.resize(buckets);
  }
  for (std::uint64_t left = out.schema == Histogram::kCustomSchema ? read_unsigned(in) : 0;
       left > 0 && !in.has_overrun(); --left) {
    const std::uint64_t thousandths = read_unsigned(in);  // And one more.
    out.custom_bounds.push_back(thousandths == 0 ? read_double(in)
                                                 : static_cast<double>(thousandths - 1) / 1000);
  }
  return !in.has_overrun();
}

/// A number of which each sample but the first gives the change of its change.
struct Drifting {
  std::int64_t next(BitReader& in) { return static_cast<std::int64_t>(value += change += read_signed(in)); }

  std::uint64_t value = 0;
  std::uint64_t change = 0;
};

/// The count, the zero count and the buckets of one sample after another. A stale marker has no buckets.
class WholeCounts {
 public:
  explicit WholeCounts(std::size_t buckets) : steps_(buckets) {}

  void read_totals(BitReader& in, bool is_first, SentHistogram& out) {
    for (const auto& [total, field] :
         {std::pair(&count_, &out.count), std::pair(&zero_count_, &out.zero_count)}) {
      if (is_first) {
        total->value = read_unsigned(in);
      } else {
        total->next(in);
      }
      *field = static_cast<double>(total->value);
    }
  }

  void read_buckets(BitReader& in, bool is_first, SentHistogram& out) {
    Drifting* step = steps_.data();
    for (SentHistogram::Side* side : {&out.positive, &out.negative}) {
      double before = 0;
      for (double& count : side->counts) {
        const std::int64_t rise =
            is_first ? static_cast<std::int64_t>(step->value = read_signed(in)) : step->next(in);
        count = before += static_cast<double>(rise);
        ++step;
      }
    }
  }

 private:
  Drifting count_;
  Drifting zero_count_;
  std::vector<Drifting> steps_;  // From each bucket's neighbour.
};

double next_float(BitReader& in, bool is_first, ValueReader& reader) {
  if (!is_first) return reader.next(in, in.peek());
  const std::uint64_t bits = in.read(64);
  reader = ValueReader(bits);
  return std::bit_cast<double>(bits);
}

class FloatCounts {
 public:
  explicit FloatCounts(std::size_t buckets) : readers_(2 + buckets, ValueReader(0)) {}

  void read_totals(BitReader& in, bool is_first, SentHistogram& out) {
    out.count = next_float(in, is_first, readers_[0]);
    out.zero_count = next_float(in, is_first, readers_[1]);
  }

  void read_buckets(BitReader& in, bool is_first, SentHistogram& out) {
    ValueReader* reader = readers_.data() + 2;
    for (SentHistogram::Side* side : {&out.positive, &out.negative}) {
      for (double& count : side->counts) count = next_float(in, is_first, *reader++);
    }
  }

 private:
  std::vector<ValueReader> readers_;
};

Error damaged() { return {ErrorCode::kCorrupt, "a chunk of histograms is damaged"}; }

template <typename Counts>
Status read_samples(BitReader& in, std::size_t count, SentHistogram& histogram,
                    absl::FunctionRef<Status(const SentHistogram&)> take) {
  Counts counts(histogram.positive.counts.size() + histogram.negative.counts.size());
  Drifting time;
  ValueReader sum(0);
  for (std::size_t i = 0; i < count; ++i) {
    histogram.time = i == 0 ? static_cast<Millis>(time.value = read_signed(in)) : time.next(in);
    counts.read_totals(in, i == 0, histogram);
    histogram.sum = next_float(in, i == 0, sum);
    if (i == 0 || !is_stale(histogram.sum)) counts.read_buckets(in, i == 0, histogram);
    if (in.has_overrun() || sum.is_damaged()) return damaged();
    RETURN_IF_ERROR(take(histogram));
  }
  return {};
}

}  // namespace

Status decode_histogram_chunk(std::string_view chunk, bool has_whole_counts,
                              absl::FunctionRef<Status(const SentHistogram&)> take) {
  constexpr std::uint64_t kGaugeHeader = 0b11;
  BitReader in(reinterpret_cast<const std::uint8_t*>(chunk.data()), chunk.size());
  const std::size_t count = in.read(16);
  SentHistogram histogram{.is_gauge = in.read(8) >> 6 == kGaugeHeader, .has_whole_counts = has_whole_counts};
  if (in.has_overrun() || (count > 0 && !read_layout(in, chunk.size(), histogram))) return damaged();
  return has_whole_counts ? read_samples<WholeCounts>(in, count, histogram, take)
                          : read_samples<FloatCounts>(in, count, histogram, take);
}

}  // namespace sketchcar
