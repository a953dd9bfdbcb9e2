// rate, increase, delta, irate and idelta. Samples give Prometheus's result bit for bit, so that a threshold
// which a steady counter meets exactly falls on the same side.

#include <array>

#include "promql/functions/window/families.h"
#include "promql/functions/window/walk.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

enum class Kind { kRate, kIncrease, kDelta };

/// Where a window's samples lie in it, which is nearly all that extrapolation depends on.
struct Spacing {
  Millis lead = 0;  ///< From the window's start to the first sample.
  Millis sampled = 0;
  std::size_t count = 0;
  friend bool operator==(const Spacing&, const Spacing&) = default;
};

constexpr double kNeverZero = std::numeric_limits<double>::infinity();

/// What scales the change between the outer samples to the whole window. `zero_share` is how long before the
/// first sample a counter would have been zero, as a share of the sampled time.
double extrapolation(Kind kind, const Spacing& spacing, double zero_share, const Windows& windows) {
  const double sampled = to_seconds(spacing.sampled);
  const double gap = sampled / static_cast<double>(spacing.count - 1);
  const auto limited = [gap](double reach) { return reach >= gap * 1.1 ? gap / 2 : reach; };
  const auto above_zero = [&](double reach) { return std::min(reach, sampled * zero_share); };

  const double lead = to_seconds(spacing.lead);
  const double before = windows.dialect.since(2, 51) ? above_zero(limited(lead)) : limited(above_zero(lead));
  const double after = limited(to_seconds(windows.length - spacing.lead - spacing.sampled));
  const double factor = (sampled + before + after) / sampled;
  return kind == Kind::kRate ? factor / to_seconds(windows.length) : factor;
}

/// False only where a counter certainly did not start from zero inside the window.
bool may_reach_zero(Kind kind, const Spacing& spacing, double first, double change) {
  constexpr double kMargin = 1.000001;
  return kind != Kind::kDelta &&
         !(static_cast<double>(spacing.sampled) * first >
           static_cast<double>(spacing.lead) * change * kMargin) &&
         change > 0 && first >= 0;
}

SKETCHCAR_CPU_CLONES std::size_t count_resets(std::span<const double> values) {
  std::size_t count = 0;
  for (std::size_t i = 1; i < values.size(); ++i) count += values[i] < values[i - 1] ? 1 : 0;
  return count;
}

/// The index of each sample that is lower than the one before it, then one past the last sample.
const std::size_t* find_resets(std::span<const double> values) {
  thread_local std::vector<std::size_t> resets;
  resets.clear();
  const std::size_t count = count_resets(values);
  for (std::size_t i = 1; resets.size() < count; ++i) {
    if (values[i] < values[i - 1]) [[unlikely]] {
      resets.push_back(std::size_t{i});
    }
  }
  resets.push_back(values.size());
  return resets.data();
}

/// Regular scrapes cycle through a few spacings from window to window. Remembering them saves every division.
class KnownFactors {
 public:
  double of(Kind kind, const Spacing& spacing, const Windows& windows) {
    const std::size_t previous = at_;
    at_ = entries_[previous].successor;
    if (entries_[at_].spacing != spacing) [[unlikely]] {
      at_ = entries_[previous].successor = find_or_add(kind, spacing, windows);
    }
    return entries_[at_].factor;
  }

 private:
  struct Entry {
    Spacing spacing;
    double factor = 0;
    std::size_t successor = 0;
  };

  std::size_t find_or_add(Kind kind, const Spacing& spacing, const Windows& windows) {
    for (std::size_t i = 0; i < std::min(added_, entries_.size()); ++i) {
      if (entries_[i].spacing == spacing) return i;
    }
    const std::size_t slot = added_++ % entries_.size();
    entries_[slot] = {spacing, extrapolation(kind, spacing, kNeverZero, windows), slot};
    return slot;
  }

  std::array<Entry, 4> entries_;
  std::size_t added_ = 0;
  std::size_t at_ = 0;
};

template <Kind kKind>
void extrapolated(SampleSpan all, const Windows& windows, std::span<double> out) {
  const SampleSpan samples = all.within(windows.span());
  const std::size_t* next_reset = kKind == Kind::kDelta ? nullptr : find_resets(samples.values);
  const Grid starts = windows.ends.shifted(-windows.length);
  KnownFactors factors;
  walk_windows(samples, windows, 2, out, [&](Extent extent, std::size_t step) {
    const Sample first = samples[extent.from];
    const Sample last = samples[extent.to - 1];
    double change = last.value - first.value;
    if constexpr (kKind != Kind::kDelta) {
      while (*next_reset <= extent.from) ++next_reset;
      for (const std::size_t* reset = next_reset; *reset < extent.to; ++reset) {
        change += samples.values[*reset - 1];
      }
    }
    const Spacing spacing{first.time - starts.at(step), last.time - first.time, extent.size()};
    if (may_reach_zero(kKind, spacing, first.value, change)) [[unlikely]] {
      return change * extrapolation(kKind, spacing, first.value / change, windows);
    }
    return change * factors.of(kKind, spacing, windows);
  });
}

template <Kind kKind>
std::optional<double> extrapolated_summary(const WindowSummary& summary, const Windows& windows,
                                           std::size_t step) {
  if (summary.count < 2) return absent_value();
  const Sample first = summary.first;
  double change = summary.last.value - first.value;
  if (kKind != Kind::kDelta && summary.resets > 0) {
    const double lost = summary.lost_to_resets.value();
    change += lost;
    // After an overflow or heavy cancellation, the result depends on the order of the additions.
    constexpr double kCancellation = 1e-6;
    if (!std::isfinite(lost) || (summary.resets > 1 && std::abs(change) < kCancellation * std::abs(lost))) {
      return std::nullopt;
    }
  }
  const Spacing spacing{first.time - (windows.ends.at(step) - windows.length), summary.last.time - first.time,
                        summary.count};
  const bool is_clamped = may_reach_zero(kKind, spacing, first.value, change);
  return change * extrapolation(kKind, spacing, is_clamped ? first.value / change : kNeverZero, windows);
}

double instant_rate(Sample previous, Sample last) {
  const double change = last.value < previous.value ? last.value : last.value - previous.value;
  return change / to_seconds(last.time - previous.time);
}

double instant_delta(Sample previous, Sample last) { return last.value - previous.value; }

template <double (*kOf)(Sample, Sample)>
void of_last_two(SampleSpan samples, const Windows& windows, std::span<double> out) {
  walk_windows(samples, windows, 2, out, [&](Extent extent, std::size_t) {
    return kOf(samples[extent.to - 2], samples[extent.to - 1]);
  });
}

template <double (*kOf)(Sample, Sample)>
std::optional<double> of_last_two_summary(const WindowSummary& summary, const Windows&, std::size_t) {
  return summary.count < 2 ? absent_value() : kOf(summary.previous, summary.last);
}

template <Kind kKind>
constexpr WindowFunction extrapolating(std::string_view name) {
  return {.name = name,
          .over_samples = extrapolated<kKind>,
          .from_summary = extrapolated_summary<kKind>,
          .parts = kKind == Kind::kDelta ? kEndsPart : SummaryParts{kEndsPart | kCounterPart}};
}

template <double (*kOf)(Sample, Sample)>
constexpr WindowFunction instantaneous(std::string_view name) {
  return {.name = name,
          .over_samples = of_last_two<kOf>,
          .from_summary = of_last_two_summary<kOf>,
          .parts = kEndsPart};
}

constexpr std::array kFunctions{
    extrapolating<Kind::kRate>("rate"),     extrapolating<Kind::kIncrease>("increase"),
    extrapolating<Kind::kDelta>("delta"),   instantaneous<instant_rate>("irate"),
    instantaneous<instant_delta>("idelta"),
};

}  // namespace

std::span<const WindowFunction> rate_functions() { return kFunctions; }

}  // namespace sketchcar
