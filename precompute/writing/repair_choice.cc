#include "precompute/writing/repair_choice.h"

#include "precompute/catalog/status.h"

namespace sketchcar {
namespace {

/// For a metric whose density is not known yet, of which a request takes at most so many.
constexpr Millis kFirstLength = 10 * kMinute;
constexpr double kUnknownPerRequest = 100;
/// An empty stretch says little about the one before it, so growth takes a few steps.
constexpr Millis kMostGrowth = 16;
constexpr Millis kLongestUntried = 16 * kDay;
constexpr Millis kWorthOpening = 2 * kHour;
/// A last stretch this much too long is taken whole, rather than leave a scrap for another request.
constexpr double kSlack = 1.25;

/// A repair stays a small part of the disk, though its samples may take nine bytes each.
constexpr std::size_t kRoomPerSample = 128;

enum class Urgency { kSpare, kPlanned, kAsked, kNames };

struct Hole {
  Metric* metric = nullptr;
  TimeRange range;
  Urgency urgency = Urgency::kSpare;
};

class Chooser {
 public:
  Chooser(Catalog& catalog, const RepairLimits& limits)
      : catalog_(catalog),
        limits_(limits),
        now_(catalog.options.clock()),
        samples_(static_cast<double>(std::min(limits.samples, catalog.disk_room / kRoomPerSample + 1))) {}

  /// The most urgent, of those the newest, and of those the longest.
  Hole first_hole(bool skips_newest) const {
    const auto order = [](const Hole& hole) {
      return std::tuple(hole.urgency, hole.range.last, -hole.range.first);
    };
    Hole found;
    for (const auto& [name, metric] : catalog_.metrics) {
      const std::vector<TimeRange>& holes = metric->missing.ranges();
      if (holes.size() < (skips_newest ? 2 : 1)) continue;
      const Hole hole = hole_of(*metric, skips_newest ? holes[holes.size() - 2].last : kEndOfTime);
      if (found.metric == nullptr || order(hole) > order(found)) found = hole;
    }
    return found;
  }

  RepairChoice choose(const Hole& hole) const {
    Metric& first = *hole.metric;
    const TimeRange range = hole.urgency == Urgency::kNames ? hole.range : newest_stretch(first, hole.range);
    RepairChoice choice{
        .repair = {.range = range, .is_awaited = hole.urgency > Urgency::kSpare},
        .metrics = {&first},
        .is_recent = range.length() <= 2 * kFirstLength && range.last >= catalog_.stream.watermark() - kHour};
    const bool is_poll =
        choice.is_recent && range.last == catalog_.stream.fetchable_until() && range == hole.range;
    if (is_poll) choice.repair.range.first = start_of_poll(first, range);
    if (hole.urgency == Urgency::kNames) return choice;

    double expected = expected_samples(first, range);
    for (const auto& [name, metric] : catalog_.metrics) {
      if (choice.metrics.size() >= limits_.metrics) break;
      if (metric.get() == &first || name.empty() || !metric->missing.overlaps(range)) continue;
      if (hole.urgency > Urgency::kSpare && hole_of(*metric, range.last).urgency == Urgency::kSpare) continue;
      if (is_poll && start_of_poll(*metric, range) != choice.repair.range.first) continue;
      const double more = expected_samples(*metric, range);
      if (newest_stretch(*metric, range) != range || expected + more > kSlack * samples_) continue;
      expected += more;
      choice.metrics.push_back(metric.get());
    }
    for (const Metric* metric : choice.metrics) choice.repair.metrics.push_back(metric->name);
    return choice;
  }

 private:
  /// Requires that something is missing up to `until`.
  Hole hole_of(Metric& metric, Millis until) const {
    const TimeSet missing = metric.missing.clipped({kStartOfTime, until});
    const TimeRange newest = missing.ranges().back();
    if (&metric == catalog_.others.get()) return {&metric, newest, Urgency::kNames};
    if (metric.asking.interest(now_) == Interest::kNow && missing.overlaps(metric.asking.range)) {
      const TimeRange asked = missing.clipped({metric.asking.range.first, kEndOfTime}).ranges().back();
      return {&metric,
              asked.last - metric.asking.range.last < kDay
                  ? asked
                  : missing.clipped(metric.asking.range).ranges().back(),
              Urgency::kAsked};
    }
    const bool is_planned = metric.plan && newest.last >= catalog_.stream.watermark() - metric.plan->history;
    return {&metric, newest, is_planned ? Urgency::kPlanned : Urgency::kSpare};
  }

  static bool goes_on(const Metric& metric, TimeRange range) {
    return range.last + 1 == metric.fetching.last_range.first;
  }

  /// Nothing where it is not known.
  static std::optional<double> density_in(const Metric& metric, TimeRange range) {
    if (goes_on(metric, range)) return metric.fetching.last_density;
    const double density = density_of(metric);
    return density > 0 ? std::optional(density) : std::nullopt;
  }

  /// What lies before upstream's oldest sample, where that is known, costs nothing.
  Millis costly_length(TimeRange range) const {
    return range.clipped({catalog_.oldest_upstream.value_or(0), kEndOfTime}).length();
  }

  double expected_samples(const Metric& metric, TimeRange range) const {
    if (costly_length(range) == 0) return 0;
    const std::optional<double> density = density_in(metric, range);
    return density ? *density * static_cast<double>(costly_length(range)) : samples_ / kUnknownPerRequest;
  }

  TimeRange newest_stretch(const Metric& metric, TimeRange hole) const {
    auto length = static_cast<double>(kFirstLength);
    if (const std::optional<double> density = density_in(metric, hole)) {
      const Millis tried = std::max(metric.fetching.last_range.length(), kFirstLength);
      length = goes_on(metric, hole) ? static_cast<double>(kMostGrowth) * static_cast<double>(tried)
                                     : static_cast<double>(kLongestUntried);
      const bool may_widen = limits_.may_widen && *density * kWorthOpening * kRoomPerSample <
                                                      static_cast<double>(catalog_.disk_room);
      if (*density > 0)
        length = std::min(
            length, std::max(samples_ / *density, static_cast<double>(may_widen ? kWorthOpening : kSecond)));
    }
    length = std::min(length, static_cast<double>(limits_.length));
    if (static_cast<double>(costly_length(hole)) <= length * kSlack) return hole;
    return {hole.last - static_cast<Millis>(length) + 1, hole.last};
  }

  /// With no stream to bring them, samples that Prometheus gets late are caught by an overlap. It reaches
  /// back to a metric's newest sample, which shows one that is backdated as a whole.
  Millis start_of_poll(const Metric& metric, TimeRange range) const {
    const Millis overlap = catalog_.completeness.delays().unseen_backdating +
                           catalog_.completeness.backdating(metric.name, now_);
    const Millis after_newest =
        std::max(metric.arrivals.newest + 1, range.first - Completeness::kLongestBackdating);
    return std::max(std::min(range.first - overlap, after_newest), catalog_.forgone_until + 1);
  }

  Catalog& catalog_;
  const RepairLimits& limits_;
  const Millis now_;
  const double samples_;
};

}  // namespace

std::optional<RepairChoice> choose_repair(Catalog& catalog, const RepairLimits& limits,
                                          bool is_turn_of_older) {
  // The stream may have stopped since maintenance noted what is missing.
  for (const auto& [name, metric] : catalog.metrics)
    metric->missing.remove({catalog.stream.fetchable_until() + 1, kEndOfTime});
  const Chooser chooser(catalog, limits);
  Hole hole = chooser.first_hole(false);
  if (hole.metric == nullptr) return std::nullopt;
  if (const Hole older = is_turn_of_older ? chooser.first_hole(true) : Hole(); older.metric != nullptr)
    hole = older;
  return chooser.choose(hole);
}

}  // namespace sketchcar
