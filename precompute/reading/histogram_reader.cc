#include "precompute/reading/histogram_reader.h"

#include <condition_variable>

#include "precompute/reading/stored_series.h"
#include "precompute/threads/brief_wait.h"
#include "precompute/threads/worker_pool.h"
#include "promql/model/allowance.h"

namespace sketchcar {
namespace {

std::vector<SeriesPlaces> find_places(const Selection& selection) {
  const std::string label(kComponentLabel);
  const SeriesGroups owners = selection.groups({.without = true, .labels = {label}});
  const SeriesGroups kinds = selection.groups({.labels = {label}});
  std::vector<std::optional<Component>> components;
  components.reserve(kinds.groups.size());
  for (const KnownGroup& kind : kinds.groups) components.push_back(Component::parse(kind.labels.get(label)));
  std::vector<SeriesPlaces> places(owners.groups.size());
  for (std::size_t series = 0; series < selection.size(); ++series) {
    SeriesPlaces& one = places[owners.of_series[series]->number];
    if (const std::optional<Component> component = components[kinds.of_series[series]->number]) {
      one.components.emplace_back(*component, series);
    } else if (kinds.of_series[series]->labels.empty()) {
      one.own = series;
    }
  }
  std::erase_if(places, [](const SeriesPlaces& one) { return !one.own; });
  for (SeriesPlaces& one : places) std::ranges::sort(one.components);
  return places;
}

/// Threads decode stretches side by side, and each hands its own over when its turn has come.
class Turns {
 public:
  Turns(const Selection& selection, const MixedRead& request, Source::TakeMixed take)
      : selection_(selection),
        request_(request),
        take_(take),
        places_(find_places(selection)),
        claim_(request.allowance) {}

  /// Safe on any thread.
  void work(StoredSeries series) noexcept {
    std::size_t claimed = 0;
    try {
      for (std::size_t item = next_++; item < places_.size() * request_.stretches.size(); item = next_++) {
        if (!work_on(item, series, claimed)) return;
      }
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      fail(Error{ErrorCode::kUnavailable, error.what()});
    }
  }

  const Status& status() const { return status_; }

 private:
  /// Returns whether to go on.
  bool work_on(std::size_t item, StoredSeries& series, std::size_t& claimed) {
    const SeriesPlaces& places = places_[item / request_.stretches.size()];
    const std::size_t stretch = item % request_.stretches.size();
    if (const std::size_t bytes = series.read_own(places, request_.stretches[stretch], request_.needs);
        bytes > claimed) {
      const std::lock_guard lock(mutex_);
      // With room to spare, since the lock is mostly held.
      if (const Status room = claim_.add(2 * bytes - std::exchange(claimed, 2 * bytes)); !room.ok())
        return fail(room);
    }
    Status read = series.read_components(request_.needs);
    const Labels labels = selection_.labels(places.own.value());

    std::unique_lock lock(mutex_);
    while (turn_ != item && status_.ok())
      wait_briefly(has_turned_, lock, [&] { return turn_ == item || !status_.ok(); });
    if (!status_.ok()) return false;
    if (read.ok()) read = take_(labels, stretch, series);
    if (!read.ok()) return fail(read);
    ++turn_;
    has_turned_.notify_all();
    return true;
  }

  /// Requires `mutex_`. Returns false.
  bool fail(Status failure) {
    if (status_.ok()) status_ = std::move(failure);
    has_turned_.notify_all();
    return false;
  }

  const Selection& selection_;
  const MixedRead& request_;
  const Source::TakeMixed take_;
  const std::vector<SeriesPlaces> places_;
  std::atomic<std::size_t> next_ = 0;

  std::mutex mutex_;  // Guards the rest, and all that `take_` touches.
  std::condition_variable has_turned_;
  Claim claim_;
  std::size_t turn_ = 0;
  Status status_;
};

}  // namespace

Status read_mixed_metric(MetricView metric, const MixedRead& request, MixedReadOptions options,
                         Source::TakeMixed take) {
  constexpr std::size_t kSeriesWorthSharing = 200;
  Selector selector = request.selector;
  if (!request.needs.has_counts) {
    selector = without_components(std::move(selector));
    std::erase_if(metric.tail, [](const TailSamples& one) { return is_component(*one.labels); });
  }
  const Selection selection(metric.name, std::move(metric.parts), selector, metric.tail);
  Claim claim(request.allowance);
  RETURN_IF_ERROR(claim.resize(2 * selection.memory_bytes()));
  Turns turns(selection, request, take);
  const auto work = [&] { turns.work({selection, metric.name, options.may_be_unfinished}); };
  {
    std::optional<Helpers> helpers;
    if (options.is_awaited && request.needs.has_counts && selection.size() >= kSeriesWorthSharing)
      helpers.emplace(work);
    work();
  }
  RETURN_IF_ERROR(selection.check());
  return turns.status();
}

}  // namespace sketchcar
