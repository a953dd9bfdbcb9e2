#include "precompute/head/open_chunk.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <new>

#include "precompute/chunks/sample_runs.h"
#include "precompute/encoding/byte_stream.h"

// Each sample but the first adds: the change of the interval, zigzagged; the change of the value; and a tag
// that says how long both are. Its two high bits index kIntervalBytes, and the others kValueForms.

namespace sketchcar {
namespace {

constexpr std::array<unsigned, 4> kIntervalBytes = {0, 1, 2, 8};

struct ValueForm {
  std::uint8_t bytes = 0;
  std::uint8_t shift = 0;  // Of the bits that differ.
};

// The forms: a small whole increase, which is the form's own number; a whole change of 1 to 8 bytes,
// zigzagged; and the bytes in which the two values differ.
constexpr unsigned kFirstWholeForm = 20;
constexpr unsigned kFirstXorForm = kFirstWholeForm + 8;

constexpr unsigned xor_form(unsigned skipped_bytes, unsigned bytes) {
  return kFirstXorForm + skipped_bytes * (17 - skipped_bytes) / 2 + bytes - 1;
}

constexpr std::array<ValueForm, 64> kValueForms = [] {
  std::array<ValueForm, 64> forms{};
  for (std::uint8_t bytes = 1; bytes <= 8; ++bytes) {
    forms[kFirstWholeForm + bytes - 1] = {bytes, 0};
    for (unsigned skipped = 0; skipped + bytes <= 8; ++skipped)
      forms[xor_form(skipped, bytes)] = {bytes, static_cast<std::uint8_t>(8 * skipped)};
  }
  return forms;
}();

/// Half as much again each time, in sizes that the allocator does not round up.
constexpr std::array<std::size_t, 48> kCapacities = [] {
  std::array<std::size_t, 48> sizes{0, 24};
  for (std::size_t i = 2; i < sizes.size(); ++i) sizes[i] = (sizes[i - 1] * 3 / 2 + 7) / 16 * 16 + 8;
  return sizes;
}();

std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }
unsigned bytes_in(std::uint64_t word) { return (static_cast<unsigned>(std::bit_width(word)) + 7) / 8; }

/// All that a tag says, in a form that is applied without a branch.
struct TagForm {
  std::uint64_t interval_mask = 0;
  std::uint64_t whole_mask = 0;
  std::uint64_t xor_mask = 0;
  std::uint8_t bytes = 0;  // With the tag.
  std::uint8_t interval_bytes = 0;
  std::uint8_t small_increase = 0;
  std::uint8_t shift = 0;
};

constexpr std::array<TagForm, 256> kTagForms = [] {
  const auto mask_of = [](unsigned bytes) { return bytes == 0 ? 0 : ~std::uint64_t{0} >> (64 - 8 * bytes); };
  std::array<TagForm, 256> forms{};
  for (unsigned tag = 0; tag < forms.size(); ++tag) {
    const unsigned form = tag & 63;
    const unsigned interval_bytes = kIntervalBytes[tag >> 6];
    const ValueForm value = kValueForms[form];
    forms[tag] = {mask_of(interval_bytes),
                  form < kFirstXorForm ? mask_of(value.bytes) : 0,
                  form < kFirstXorForm ? 0 : mask_of(value.bytes),
                  static_cast<std::uint8_t>(interval_bytes + value.bytes + 1),
                  static_cast<std::uint8_t>(interval_bytes),
                  static_cast<std::uint8_t>(form < kFirstWholeForm ? form : 0),
                  value.shift};
  }
  return forms;
}();

struct ValueChange {
  unsigned form;
  std::uint64_t word;
};

ValueChange change_between(double before, double after) {
  const std::uint64_t differing = bits_of(before) ^ bits_of(after);
  if (differing == 0) return {0, 0};
  if (const double change = after - before; std::abs(change) < 0x1p52) {
    const auto whole = static_cast<std::int64_t>(change);
    if (whole != 0 && bits_of(after - static_cast<double>(whole)) == bits_of(before)) {
      if (whole > 0 && whole < kFirstWholeForm) return {static_cast<unsigned>(whole), 0};
      const std::uint64_t word = zigzag(static_cast<std::uint64_t>(whole));
      return {kFirstWholeForm + bytes_in(word) - 1, word};
    }
  }
  const auto skipped = static_cast<unsigned>(std::countr_zero(differing)) / 8;
  const std::uint64_t word = differing >> (8 * skipped);
  return {xor_form(skipped, bytes_in(word)), word};
}

}  // namespace

/// Walks back from the newest sample.
class OpenChunk::Cursor {
 public:
  explicit Cursor(const OpenChunk& chunk)
      : sample{chunk.newest_, chunk.value_},
        first_(chunk.bytes_),
        end_(chunk.bytes_ + chunk.byte_count_),
        interval_(chunk.interval_) {}

  /// Returns false at the first sample.
  bool step_back() {
    if (end_ == first_) return false;
    const TagForm& form = kTagForms[end_[-1]];
    end_ -= form.bytes;
    const std::uint64_t word = load_word(end_ + form.interval_bytes);
    const auto whole = static_cast<std::int64_t>(unzigzag(word & form.whole_mask) + form.small_increase);
    // Subtracting zero would change the bits of a stale marker.
    const std::uint64_t is_whole = -static_cast<std::uint64_t>(whole != 0);
    sample.value =
        std::bit_cast<double>((bits_of(sample.value - static_cast<double>(whole)) & is_whole) |
                              ((bits_of(sample.value) ^ (word & form.xor_mask) << form.shift) & ~is_whole));
    sample.time -= interval_;
    interval_ -= static_cast<Millis>(unzigzag(load_word(end_) & form.interval_mask));
    return true;
  }

  /// Returns false if every sample is later.
  bool go_back_to(Millis time) {
    while (sample.time > time) {
      if (!step_back()) return false;
    }
    return true;
  }

  Sample sample;

 private:
  const std::uint8_t* first_;
  const std::uint8_t* end_;
  Millis interval_;
};

// NOLINTNEXTLINE(*-no-malloc): realloc can often grow in place.
OpenChunk::~OpenChunk() { std::free(bytes_); }

std::size_t OpenChunk::memory_bytes() const { return size_class_ == 0 ? 0 : kCapacities[size_class_] + 8; }

void OpenChunk::prefetch_since(Millis time) const {
  constexpr double kMostBytes = 1024;
  constexpr std::uint32_t kLineBytes = 64;
  const std::uint32_t size = byte_count_;
  const double held = static_cast<double>(interval_) * count_ + 1;
  const double share =
      std::clamp((static_cast<double>(newest_) - static_cast<double>(time)) / held, 0.0, 1.0);
  const auto wanted = static_cast<std::uint32_t>(std::min(share * size, kMostBytes));
  for (std::uint32_t back = 0; back < wanted + kLineBytes; back += kLineBytes)
    __builtin_prefetch(bytes_ + (size - std::min(back, size)));
}

void OpenChunk::grow() {
  void* const larger = std::realloc(bytes_, kCapacities[size_class_ + 1]);  // NOLINT(*-no-malloc)
  if (larger == nullptr) throw std::bad_alloc();
  bytes_ = static_cast<std::uint8_t*>(larger);
  ++size_class_;
}

void OpenChunk::append(Sample sample) {
  if (count_++ > 0) {
    const Millis interval = sample.time - newest_;
    const std::uint64_t drift = zigzag(static_cast<std::uint64_t>(interval - interval_));
    const unsigned interval_form = std::min(bytes_in(drift), 3U);
    const ValueChange change = change_between(value_, sample.value);
    const unsigned interval_bytes = kIntervalBytes[interval_form];
    const unsigned size = interval_bytes + kValueForms[change.form].bytes + 1;
    // Words are stored and loaded whole.
    while (byte_count_ + interval_bytes + sizeof change.word + 1 > kCapacities[size_class_]) grow();
    std::uint8_t* const out = bytes_ + byte_count_;
    std::memcpy(out, &drift, sizeof drift);
    std::memcpy(out + interval_bytes, &change.word, sizeof change.word);
    out[size - 1] = static_cast<std::uint8_t>(interval_form << 6 | change.form);
    byte_count_ += size;
    interval_ = interval;
  }
  newest_ = sample.time;
  value_ = sample.value;
  has_stale_marker_ |= is_stale(sample.value);
}

void OpenChunk::insert(SampleSpan samples) {
  SampleBuffer all;
  if (!samples.empty() && samples.times.front() <= newest_) {
    read(kAllTime, all);
    all.append(samples);
    join_runs(all, 0, count_);
    samples = all.span();
    byte_count_ = count_ = 0;
    interval_ = 0;
  }
  for (std::size_t i = 0; i < samples.size(); ++i) append(samples[i]);
}

bool OpenChunk::read(TimeRange range, SampleBuffer& out) const {
  Cursor cursor(*this);
  if (count_ == 0 || newest_ < range.first || !cursor.go_back_to(range.last)) return false;
  const std::size_t first = out.size();
  out.resize(first + count_);
  Millis* const times = out.times();
  double* const values = out.values();
  std::size_t at = out.size();
  for (bool has_more = true; has_more && cursor.sample.time >= range.first; has_more = cursor.step_back()) {
    times[--at] = cursor.sample.time;
    values[at] = cursor.sample.value;
  }
  if (at > first) {
    std::copy(times + at, times + out.size(), times + first);
    std::copy(values + at, values + out.size(), values + first);
    out.resize(first + out.size() - at);
  }
  return has_stale_marker_;
}

bool OpenChunk::has_sample(TimeRange range) const {
  Cursor cursor(*this);
  return count_ > 0 && cursor.go_back_to(range.last) && cursor.sample.time >= range.first;
}

}  // namespace sketchcar
