#include "precompute/global/windows/cell.h"

#include "precompute/sketches/count_min.h"
#include "precompute/sketches/hyperloglog.h"
#include "precompute/sketches/kll.h"
#include "precompute/sketches/packing.h"

namespace sketchcar {
namespace {

// The low bits of the flags are WindowSummary::specials.
constexpr std::uint64_t kSpecialsMask = 7;
constexpr std::uint64_t kNotPlain = 8;
constexpr std::uint64_t kPresent = 16;
constexpr std::uint64_t kHasStaleMarker = 32;

enum SketchChange : std::uint8_t { kReplace = 1, kXor = 2, kAddBuckets = 3 };

std::uint64_t bits(double value) { return std::bit_cast<std::uint64_t>(value); }
std::uint64_t bits(Millis time) { return static_cast<std::uint64_t>(time); }

void xor_onto(std::string& bytes, std::string_view other) {
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(bytes[i] ^ other[i]);
}

void append_sketch_change(std::string& out, const std::string& base, const std::string& now,
                          const PartPlan& stream) {
  if (stream.sketch.family == Family::kDDSketch && !base.empty()) {
    DDSketch added(stream.sketch.alpha);
    added.add_packed(now);
    if (added.contains_packed(base)) {
      added.remove_packed(base);
      out.push_back(kAddBuckets);
      added.pack(out);
      return;
    }
  }
  // Counters and registers keep their places, so what has not changed becomes zeros, which compress away.
  std::string changed = now;
  if (now.size() == base.size()) xor_onto(changed, base);
  out.push_back(now.size() == base.size() ? kXor : kReplace);
  out += changed;
}

Error corrupt() { return {ErrorCode::kCorrupt, "a cell's delta does not fit the cell"}; }

}  // namespace

Cell Cell::of_value(double value) {
  Cell cell;
  cell.words[kFlags] = kPresent;
  cell.words[kSum] = bits(value);
  return cell;
}

Cell Cell::of_pane(const Pane& pane, SummaryParts parts) {
  const WindowSummary& summary = pane.summary;
  Cell cell;
  if (summary.empty()) return cell;
  auto& words = cell.words;
  const bool is_stale = summary.stale_time != kStartOfTime;
  words[kFlags] =
      kPresent | summary.specials | (pane.is_plain ? 0 : kNotPlain) | (is_stale ? kHasStaleMarker : 0);
  words[kStaleTime] = is_stale ? bits(summary.stale_time) : 0;
  words[kCount] = summary.count;
  if (summary.count == 0) return cell;
  const auto put = [&words](Word first, auto one, Word second, auto other) {
    words[first] = bits(one);
    words[second] = bits(other);
  };
  put(kLastTime, summary.last.time, kLastValue, summary.last.value);
  if ((parts & kSumPart) != 0) put(kSum, summary.sum.sum, kCompensation, summary.sum.compensation);
  if ((parts & kExtremesPart) != 0) put(kMin, summary.min, kMax, summary.max);
  if ((parts & kVariancePart) != 0) words[kDeviations] = bits(summary.squared_deviations);
  if ((parts & kEndsPart) != 0) {
    put(kFirstTime, summary.first.time, kFirstValue, summary.first.value);
    put(kPreviousTime, summary.previous.time, kPreviousValue, summary.previous.value);
  }
  if ((parts & kCounterPart) != 0) {
    put(kLost, summary.lost_to_resets.sum, kLostCompensation, summary.lost_to_resets.compensation);
    words[kResets] = summary.resets;
    words[kChanges] = summary.changes;
  }
  return cell;
}

void Cell::trim_for_gate(SummaryParts parts) {
  words[kSum] = bits(real(kSum) + real(kCompensation));
  words[kCompensation] = 0;
  if ((parts & kEndsPart) == 0) words[kLastValue] = 0;
}

Pane Cell::pane() const {
  const auto time = [this](Word word) {
    return std::clamp(static_cast<Millis>(words[word]), kStartOfTime, kEndOfTime);
  };
  Pane pane{.is_plain = (words[kFlags] & kNotPlain) == 0};
  WindowSummary& summary = pane.summary;
  if ((words[kFlags] & kHasStaleMarker) != 0) summary.stale_time = time(kStaleTime);
  summary.count = words[kCount];
  if (summary.count == 0) return pane;
  summary.specials = static_cast<std::uint8_t>(words[kFlags] & kSpecialsMask);
  summary.last = {time(kLastTime), real(kLastValue)};
  summary.sum = {real(kSum), real(kCompensation)};
  summary.min = real(kMin);
  summary.max = real(kMax);
  summary.squared_deviations = real(kDeviations);
  summary.first = {time(kFirstTime), real(kFirstValue)};
  summary.previous = {time(kPreviousTime), real(kPreviousValue)};
  summary.lost_to_resets = {real(kLost), real(kLostCompensation)};
  summary.resets = words[kResets];
  summary.changes = words[kChanges];
  return pane;
}

std::string Cell::delta_from(const Cell& base, const PartPlan& stream) const {
  std::string out;
  if (*this == base) return out;
  std::uint64_t mask = 0;
  for (std::size_t word = 0; word < kWordCount; ++word)
    mask |= std::uint64_t{words[word] != base.words[word]} << word;
  append_varint(out, mask);
  for (std::size_t word = 0; word < kWordCount; ++word) {
    if (words[word] != base.words[word]) append_varint(out, zigzag(words[word] - base.words[word]));
  }
  if (sketch != base.sketch) append_sketch_change(out, base.sketch, sketch, stream);
  return out;
}

Status Cell::apply(std::string_view delta, const PartPlan& stream) {
  if (delta.empty()) return {};
  ByteReader in(delta);
  std::uint64_t mask = in.varint();
  if (mask >> kWordCount != 0) return corrupt();
  for (; mask != 0; mask &= mask - 1) words[std::countr_zero(mask)] += unzigzag(in.varint());
  if (!in.ok()) return corrupt();
  if (in.remaining() == 0) return {};

  const std::uint8_t change = in.byte();
  const std::string_view rest = delta.substr(delta.size() - in.remaining());
  if (change == kReplace) {
    sketch = rest;
  } else if (change == kXor && rest.size() == sketch.size()) {
    xor_onto(sketch, rest);
  } else if (change == kAddBuckets && stream.sketch.family == Family::kDDSketch) {
    DDSketch sum(stream.sketch.alpha);
    RETURN_IF_ERROR(sum.check_packed(rest));
    sum.add_packed(sketch);
    sum.add_packed(rest);
    sketch.clear();
    sum.pack(sketch);
  } else {
    return corrupt();
  }
  return {};
}

Status Cell::check(const PartPlan& stream) const {
  if (sketch.empty()) return {};
  const SketchParams& params = stream.sketch;
  switch (params.family) {
    case Family::kDDSketch: return DDSketch(params.alpha).check_packed(sketch);
    case Family::kKll: return KllSketch(params.k, 0).check_packed(sketch);
    case Family::kHll: return HyperLogLog(params).check_packed(sketch);
    case Family::kCountMin:
    case Family::kCountSketch: return CountMin(params).check_packed(sketch);
    default: break;
  }
  return corrupt();
}

Cell Cell::load(std::string_view stored, const PartPlan& stream) {
  Cell cell;
  return cell.apply(stored, stream).ok() ? cell : Cell();
}

const Labels& sketch_row() {
  static const Labels kRow{{"__sketch__", "1"}};
  return kRow;
}

}  // namespace sketchcar
