#include "precompute/panes/pane_layout.h"

#include <bit>
#include <cstring>
#include <limits>

namespace sketchcar {
namespace {

static_assert(std::endian::native == std::endian::little, "records are stored as they lie in memory");

constexpr std::uint8_t kNotPlainFlag = 8;
constexpr std::size_t kMaxRecordBytes = 128;

class RecordWriter {
 public:
  RecordWriter(char* at, Millis start) : at_(at), start_(start) {}
  const char* position() const { return at_; }

  void number(double value) { put(value); }
  void count(std::uint64_t value) { put(static_cast<std::uint32_t>(value)); }
  void time(Millis value) { put(static_cast<std::uint32_t>(value > start_ ? value - start_ : 0)); }
  void flags(const Pane& pane) {
    put(static_cast<std::uint8_t>(pane.summary.specials | (pane.is_plain ? 0 : kNotPlainFlag)));
  }

 private:
  template <typename T>
  void put(T value) {
    std::memcpy(at_, &value, sizeof value);
    at_ += sizeof value;
  }
  char* at_;
  Millis start_;
};

class RecordReader {
 public:
  RecordReader(const char* at, Millis start) : at_(at), start_(start) {}

  void number(double& value) { value = take<double>(); }
  void count(std::uint64_t& value) { value = take<std::uint32_t>(); }
  void time(Millis& value) {
    const auto offset = take<std::uint32_t>();
    value = offset == 0 ? kStartOfTime : start_ + offset;
  }
  void flags(Pane& pane) {
    const auto bits = take<std::uint8_t>();
    pane.summary.specials = bits & (kNotPlainFlag - 1);
    pane.is_plain = (bits & kNotPlainFlag) == 0;
  }

 private:
  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return value;
  }
  const char* at_;
  Millis start_;
};

/// The one statement of a record's layout, for writing and for reading.
template <typename Codec, typename MaybeConstPane>
void each_field(Codec& codec, MaybeConstPane& pane, SummaryParts parts) {
  auto& summary = pane.summary;
  codec.count(summary.count);
  codec.flags(pane);
  codec.time(summary.stale_time);
  codec.time(summary.last.time);
  codec.number(summary.last.value);
  if ((parts & kSumPart) != 0) {
    codec.number(summary.sum.sum);
    codec.number(summary.sum.compensation);
  }
  if ((parts & kExtremesPart) != 0) {
    codec.number(summary.min);
    codec.number(summary.max);
  }
  if ((parts & kVariancePart) != 0) codec.number(summary.squared_deviations);
  if ((parts & kEndsPart) != 0) {
    codec.time(summary.first.time);
    codec.number(summary.first.value);
    codec.time(summary.previous.time);
    codec.number(summary.previous.value);
  }
  if ((parts & kCounterPart) != 0) {
    codec.number(summary.lost_to_resets.sum);
    codec.number(summary.lost_to_resets.compensation);
    codec.count(summary.resets);
    codec.count(summary.changes);
  }
}

}  // namespace

bool are_plain(std::span<const double> values) {
  bool plain = true;
  for (const double value : values) {
    plain &= (value >= 0 && value <= std::numeric_limits<double>::max()) || is_stale(value);
  }
  return plain;
}

PaneLayout::PaneLayout(PanePlan plan) : plan_(std::move(plan)) {
  std::string record;
  pack(Pane{}, 0, record);
  record_bytes_ = record.size();
}

void PaneLayout::pack(const Pane& pane, Millis start, std::string& out) const {
  char record[kMaxRecordBytes];
  RecordWriter writer(record, start);
  each_field(writer, pane, plan_.parts);
  const auto size = static_cast<std::size_t>(writer.position() - record);
  if (pane.summary.empty()) std::memset(record, 0, size);
  out.append(record, size);
}

void PaneLayout::unpack(const char* record, Millis start, Pane& pane) const {
  RecordReader reader(record, start);
  each_field(reader, pane, plan_.parts);
  if (pane.summary.count == 0) pane.summary.min = pane.summary.max = WindowSummary{}.min;
}

}  // namespace sketchcar
