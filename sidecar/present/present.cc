#include "sidecar/present/present.h"

#include <algorithm>

#include "promql/eval/traits.h"
#include "sidecar/present/arrived_scrapes.h"
#include "sidecar/present/reads.h"

namespace sketchcar {
namespace {

/// A store that is further behind is no use for the present.
constexpr Millis kLongestTail = 2 * kHour + 10 * kMinute;
constexpr std::size_t kMostLateInstances = 2000;

/// Each read is of a moment of its own, and a scrape between two would set them at odds. So the smaller ones
/// are read before and after the largest: if they have not changed, all are of its moment. Or it is the
/// largest that has not changed, since a read for an earlier panel, and a single smaller one gives the
/// moment.
Result<std::vector<std::shared_ptr<const FetchedSeries>>> fetch_all(
    SharedReads& reads, const std::vector<SharedReads::Request>& requests) {
  constexpr int kMostAttempts = 3;
  const auto largest = static_cast<std::size_t>(
      std::ranges::max_element(requests, {}, &SharedReads::Request::expected_series) - requests.begin());
  std::vector<SharedReads::Read> got(requests.size());
  Moment since = requests.front().since;
  const auto get = [&](std::size_t index) {
    SharedReads::Request request = requests[index];
    request.since = since;
    return reads.get(request);
  };
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (i == largest) continue;
    ASSIGN_OR_RETURN(got[i], get(i));
  }
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    if (got.size() > 1) since = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(got[largest], get(largest));
    since = std::chrono::steady_clock::now();
    bool is_steady = true;
    const bool is_enclosed = got.size() == 2 && got[largest]->unchanged_since <= requests.front().since;
    for (std::size_t i = 0; i < got.size() && !is_enclosed; ++i) {
      if (i == largest) continue;
      ASSIGN_OR_RETURN(SharedReads::Read again, get(i));
      is_steady = is_steady && agree(got[i]->series, again->series, requests[i].choice, requests[i].range);
      got[i] = std::move(again);
    }
    if (!is_steady) continue;
    std::vector<std::shared_ptr<const FetchedSeries>> parts;
    parts.reserve(got.size());
    for (const SharedReads::Read& read : got) parts.emplace_back(read, &read->series);
    return parts;
  }
  return Error{ErrorCode::kNotCovered, "its newest samples kept changing while they were fetched"};
}

}  // namespace

Present::Present(const Query& query, const Store& store)
    : store_(store), grid_(query.grid), is_aggregated_(is_aggregated(*query.expr)) {
  const ExprPtr fixed = fix_anchors(*query.expr, {grid_.start, query.end.value_or(grid_.end())});
  const Expr& expr = fixed ? *fixed : *query.expr;
  const std::vector<SampleRead> first = reads_of(expr, {grid_.start, grid_.start}, query.dialect);
  const std::vector<SampleRead> last = reads_of(expr, {grid_.end(), grid_.end()}, query.dialect);
  for (std::size_t i = 0; i < last.size(); ++i)
    add_read(last[i].selector, first[i].range, last[i].range.last);
}

void Present::add_read(const Selector& selector, TimeRange first_window, Millis last_end) {
  const auto note_reach = [&](Millis complete_until) {
    if (last_end <= complete_until) return false;
    first_step_ =
        std::min(first_step_, grid_.start + std::max<Millis>(complete_until + 1 - first_window.last, 0));
    return true;
  };
  const bool names_metrics = selector.metric_names().has_value();
  bool is_late = false;
  SeriesChoice choice;
  for (const auto& [name, complete_until] : store_.complete_until(selector)) {
    if (complete_until == kStartOfTime) {
      reads_unkept_metric_ |= note_reach(store_.complete_until());
      tail_.complete_until.try_emplace(name, complete_until);
      continue;
    }
    const Millis until = tail_.complete_until.try_emplace(name, complete_until).first->second;
    if (!note_reach(until)) continue;
    is_late = true;
    if (names_metrics) choice.metrics.insert(name);
    longest_window_ = std::max(longest_window_, first_window.length());
    incomplete_from_ = std::min(incomplete_from_, until + 1);
    range_.extend_to(std::max(until + 1, first_window.first));
    range_.extend_to(last_end);
  }
  if (!is_late) return;
  std::ranges::copy_if(selector.matchers, std::back_inserter(choice.filters), [&](const Matcher& matcher) {
    return !names_metrics || matcher.name() != kNameLabel;
  });
  add_choice(choices_, std::move(choice));
}

Status Present::fetch(SharedReads& reads, Moment since, const ExternalLabels& external_labels,
                      const Caller& caller) {
  if (choices_.empty()) return {};
  if (reads_unkept_metric_) return Error{ErrorCode::kNotCovered, "it also reads a metric that is not kept"};
  if (range_.length() > kLongestTail)
    return Error{ErrorCode::kNotCovered, "what is held ends too long before it"};

  std::vector<SharedReads::Request> requests;
  for (const SeriesChoice& choice : choices_) {
    const std::size_t series =
        store_.count_series(choice.selector(), {range_.first - 2 * kMinute, range_.last});
    requests.push_back(
        {choice, range_, since, series, external_labels, caller, nullptr, streamed_until(choice)});
  }
  if (std::optional<Parts> parts = fetch_late_targets(reads, requests)) {
    tail_.parts = *std::move(parts);
  } else if (are_last_points_cheaper(requests)) {
    return Error{ErrorCode::kNotCovered, "its series are many, and its windows short"};
  } else {
    ASSIGN_OR_RETURN(tail_.parts, fetch_all(reads, requests));
  }
  tail_.fetched_until = range_.last;
  return {};
}

bool Present::may_have_arrived() const {
  return !choices_.empty() && !reads_unkept_metric_ && range_.length() <= kLongestTail &&
         store_.stream_time() >= range_.last;
}

std::optional<Tail> Present::copy_arrived(Allowance& memory, const std::stop_token& call) const {
  Tail arrived{tail_.complete_until, range_.last};
  for (const SeriesChoice& choice : choices_) {
    const auto part = std::make_shared<FetchedSeries>();
    const auto copy = [&](const Labels& labels, SampleSpan samples) {
      if (call.stop_requested()) return false;
      samples = samples.within(range_);
      return samples.empty() ||
             (memory.keep(labels.memory_bytes() + FetchedSeries::bytes_for(samples.size())).ok() &&
              part->add(labels, samples));
    };
    if (!store_.visit_newest(choice.selector(), range_, copy)) return std::nullopt;
    arrived.parts.push_back(part);
  }
  return arrived;
}

bool Present::confirms(const Tail& arrived) const {
  if (tail_.parts.size() != choices_.size()) return false;
  for (std::size_t i = 0; i < choices_.size(); ++i) {
    if (!agree(*arrived.parts[i], *tail_.parts[i], choices_[i], range_)) return false;
  }
  return true;
}

Millis Present::streamed_until(const SeriesChoice& choice) const {
  const Millis on_time = store_.complete_until();
  if (on_time < range_.first) return kStartOfTime;
  Millis longest = 0;
  for (const auto& [metric, length] : store_.backdatings()) {
    if (choice.metrics.empty() || choice.metrics.contains(metric)) longest = std::max(longest, length);
  }
  return on_time - longest;
}

// Prometheus takes about three times as long to send a series as to aggregate a short window of it.
bool Present::are_last_points_cheaper(const std::vector<SharedReads::Request>& requests) const {
  constexpr std::size_t kManySeries = 2000;
  constexpr Millis kShortWindow = 15 * kMinute;
  std::size_t series = 0;
  for (const SharedReads::Request& request : requests) series += request.expected_series;
  const std::size_t steps = grid_.within({first_step_, kEndOfTime}).count;
  return is_aggregated_ && series >= kManySeries && longest_window_ <= kShortWindow &&
         (grid_.count == 1 || 2 * steps <= grid_.count);
}

std::optional<Present::Parts> Present::fetch_late_targets(SharedReads& reads,
                                                          const std::vector<SharedReads::Request>& requests) {
  // A series may have begun in any scrape that is not known to have arrived, so all of them count.
  const auto names_no_metric = [](const SeriesChoice& choice) { return choice.metrics.empty(); };
  if (incomplete_from_ < range_.first - kMinute || std::ranges::any_of(choices_, names_no_metric))
    return std::nullopt;
  const TimeRange range{incomplete_from_, range_.last};
  SharedReads::Request largest =
      *std::ranges::max_element(requests, {}, &SharedReads::Request::expected_series);
  largest.range = range;
  if (!reads.are_scrapes_worth_reading(largest.expected_series)) return std::nullopt;
  const Result<SharedReads::Read> reports = reads.scrapes_for(largest);
  if (!reports.ok()) return std::nullopt;
  const Scrapes scrapes((*reports)->series);

  const std::shared_ptr<Allowance> memory = largest.caller.new_allowance();
  Parts parts;
  for (const SharedReads::Request& request : requests) {
    std::optional<ArrivedScrapes> arrived = find_arrived(store_, request.choice, range, scrapes, *memory);
    if (!arrived || arrived->rest.instances->size() > kMostLateInstances) return std::nullopt;
    if (!arrived->rest.instances->empty()) {
      const Result<SharedReads::Read> rest =
          reads.get({arrived->rest, range, (*reports)->answered_at, 0, request.external_labels,
                     request.caller, arrived->is_rest_vouched ? *reports : nullptr});
      if (!rest.ok() || !add_rest(*arrived, (*rest)->series, range, scrapes)) return std::nullopt;
    }
    parts.push_back(std::make_shared<FetchedSeries>(std::move(arrived->whole)));
  }
  memory_ = memory;
  return parts;
}

}  // namespace sketchcar
