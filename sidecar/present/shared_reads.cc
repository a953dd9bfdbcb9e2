#include "sidecar/present/shared_reads.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "precompute/chunks/chunk.h"
#include "precompute/histogram_components.h"
#include "sidecar/backfill/remote_read.h"
#include "sidecar/present/scrapes.h"

namespace sketchcar {
namespace {

/// Past this many, Prometheus evaluates the last points sooner than it sends their samples.
constexpr std::size_t kMaxSamples = 5'000'000;
/// Panels that are asked a moment apart end a moment apart, and a read should serve the later ones too.
constexpr Millis kSpareTime = kMinute;

Moment steady_now() { return std::chrono::steady_clock::now(); }

class Collector final : public SeriesSink {
 public:
  /// `earlier` may be null, and otherwise must span the times of `read`.
  Collector(NewestSamples& read, const NewestSamples* earlier) : read_(read), earlier_(earlier) {}

  Status take_samples(const Labels& labels, SampleSpan samples) override {
    has_unreadable_ = has_unreadable_ || std::ranges::any_of(samples.values, [](double value) {
                        return is_histogram(value) && Marker::of(value).components == 0;
                      });
    sample_count_ += samples.size();
    if (sample_count_ > kMaxSamples)
      return Error{ErrorCode::kTooLarge, "its newest samples are too many to fetch"};
    const std::size_t bytes = labels.memory_bytes() + FetchedSeries::bytes_for(samples.size());
    RETURN_IF_ERROR(read_.memory->keep(bytes));
    read_.series_bytes += bytes;
    const std::size_t known = read_.series.size();
    if (!read_.series.add(labels, samples))
      return Error{ErrorCode::kUnsupported, "upstream's chunks overlap"};
    // As where chunks of an unknown encoding are read again in parts. Readers take each series in one piece.
    if (read_.series.size() > known && !hashes_.insert(labels.hash()).second)
      return Error{ErrorCode::kUnsupported, "upstream sends a series in several places"};
    return {};
  }
  Status check_still_wanted() override { return {}; }
  bool has_unreadable_histogram() const { return has_unreadable_; }

  // The panels of a dashboard read the same series within a moment, and mostly nothing has come in between.
  bool take_undecoded(std::string_view reply) override {
    const bool is_repeat = earlier_ != nullptr && !reply.empty() && reply == earlier_->reply;
    // A refusal spends the allowance, so the first series that is decoded then reports it.
    if (!read_.memory->keep(reply.size() + (is_repeat ? earlier_->series_bytes : 0)).ok()) return false;
    read_.reply = reply;
    if (!is_repeat) return false;
    read_.unchanged_since = earlier_->unchanged_since;
    read_.series = earlier_->series;
    read_.series_bytes = earlier_->series_bytes;
    return true;
  }

 private:
  NewestSamples& read_;
  const NewestSamples* const earlier_;
  absl::flat_hash_set<std::uint64_t> hashes_;
  std::size_t sample_count_ = 0;
  bool has_unreadable_ = false;
};

bool covers(const NewestSamples& read, const SharedReads::Request& request) {
  return read.range.first <= request.range.first && request.range.last <= read.range.last &&
         read.choice.includes(request.choice);
}

/// Whether some series owes a sample that would be dated by `time`. Its samples may then be dated back, and
/// that one may come at any moment.
bool is_any_overdue(const FetchedSeries& series, Millis time) {
  for (std::size_t i = 0; i < series.size(); ++i) {
    const SampleSpan samples = series.samples(i);
    const Millis interval = samples.size() > 1 ? usual_interval(samples.times) : 0;
    if (!is_stale(samples.values.back()) && samples.times.back() + interval <= time &&
        !is_component(series.labels(i)))
      return true;
  }
  return false;
}

}  // namespace

Result<SharedReads::Read> SharedReads::get(const Request& request) {
  Read refuted;
  while (true) {
    std::unique_lock lock(mutex_);
    const Read latest = await_latest(request, lock);
    if (request.caller.is_overdue()) return request.caller.why_overdue();
    if (latest && latest->asked_at >= request.since) return latest;
    if (latest && std::min(latest->settled_until, request.streamed_until) >= request.range.first) {
      lock.unlock();
      return extend(latest, request);
    }
    if (!latest || latest == refuted || !latest->scrapes || !request.scrapes)
      return fetch(request, latest, lock);
    lock.unlock();
    if (agree(latest->scrapes->series, request.scrapes->series, Scrapes::reports(), request.range))
      return latest;
    refuted = latest;
  }
}

// What could yet change the settled part is a sample that remote write will never send, of a series that
// showed no sign of it. Like any change that only Prometheus knows of, it is followed within seconds.
Result<SharedReads::Read> SharedReads::extend(const Read& earlier, const Request& request) {
  const Millis settled = std::min(earlier->settled_until, request.streamed_until);
  if (request.range.last <= settled) return earlier;
  Request rest = request;
  rest.range.first = settled + 1;
  rest.streamed_until = kStartOfTime;  // So short a read cannot show which series are overdue.
  ASSIGN_OR_RETURN(const Read later, get(rest));
  if (agree(earlier->series, later->series, request.choice, rest.range)) return earlier;

  const auto whole = std::make_shared<NewestSamples>(NewestSamples{
      .choice = request.choice, .range = request.range, .memory = request.caller.new_allowance()});
  absl::flat_hash_map<Labels, std::array<SampleSpan, 2>> halves(later->series.size());
  const Selector selector = request.choice.selector();
  const auto take_half = [&](std::size_t half, const NewestSamples& read, TimeRange range) {
    const bool are_all_chosen = request.choice.includes(read.choice);
    for (std::size_t i = 0; i < read.series.size(); ++i) {
      if (are_all_chosen || selector.matches(read.series.labels(i)))
        halves[read.series.labels(i)][half] = read.series.samples(i).within(range);
    }
  };
  take_half(0, *earlier, {request.range.first, settled});
  take_half(1, *later, rest.range);
  for (const auto& [labels, both] : halves) {
    RETURN_IF_ERROR(whole->memory->keep(labels.memory_bytes() +
                                        FetchedSeries::bytes_for(both[0].size() + both[1].size())));
    for (const SampleSpan samples : both) {
      if (!samples.empty()) whole->series.add(labels, samples);
    }
  }
  return Read(whole);
}

// Waiting for a read that began too early is no waste: those who come meanwhile then share the next.
SharedReads::Read SharedReads::await_latest(const Request& request, std::unique_lock<std::mutex>& lock) {
  constexpr std::chrono::milliseconds kLookInterval(20);
  while (!request.caller.is_overdue()) {
    bool is_awaited = false;
    for (const Shelved& shelved : shelf_) {
      const NewestSamples& read = *shelved.read;
      if (!covers(read, request)) continue;
      if (shelved.is_under_way) {
        is_awaited = true;
      } else if (read.asked_at >= request.since ||
                 (!is_awaited && steady_now() < read.asked_at + shelf_life_)) {
        return shelved.read;
      }
    }
    if (!is_awaited) break;
    finished_.wait_for(lock, kLookInterval);
  }
  return nullptr;
}

bool SharedReads::are_scrapes_worth_reading(std::size_t series) const {
  constexpr std::size_t kFewSeries = 200;
  return series >= std::max(kFewSeries, 3 * report_series_) && steady_now() >= scrapes_nothing_until_.load();
}

Result<SharedReads::Read> SharedReads::scrapes_for(const Request& request) {
  ASSIGN_OR_RETURN(Read scrapes, get({Scrapes::reports(),
                                      {request.range.first - Scrapes::kLongestInterval, request.range.last},
                                      request.since,
                                      0,
                                      request.external_labels,
                                      request.caller}));
  report_series_ = scrapes->series.size();
  // As where agents push all the series. It is asked again now and then.
  if (report_series_ == 0) scrapes_nothing_until_ = steady_now() + std::chrono::minutes(1);
  return scrapes;
}

Result<SharedReads::Read> SharedReads::fetch(const Request& request, const Read& earlier,
                                             std::unique_lock<std::mutex>& lock) {
  const auto read = std::make_shared<NewestSamples>(NewestSamples{
      .choice = request.choice,
      .range = {request.range.first, earlier ? earlier->range.last : request.range.last + kSpareTime},
      .asked_at = steady_now(),
      .scrapes = request.scrapes,
      .memory = request.caller.new_allowance()});
  const auto place = shelf_.insert(shelf_.begin(), {read});
  lock.unlock();
  const Status status = fill(*read, request, earlier.get());
  read->answered_at = steady_now();
  read->unchanged_since = std::min(read->unchanged_since, read->answered_at);
  const Millis streamed = std::min(request.streamed_until, read->range.last);
  if (streamed >= read->range.first && !is_any_overdue(read->series, streamed))
    read->settled_until = streamed;
  lock.lock();
  place->is_under_way = false;
  // It takes the place of those that it includes, so that what is kept does not grow with the traffic.
  shelf_.remove_if([&](const Shelved& other) {
    if (other.read == read) return !status.ok();
    return !other.is_under_way && other.read->asked_at < read->asked_at &&
           read->choice.includes(other.read->choice) &&
           other.read->range.first >= read->range.first - kSpareTime;
  });
  finished_.notify_all();
  RETURN_IF_ERROR(status);
  return Read(read);
}

Status SharedReads::fill(NewestSamples& read, const Request& request, const NewestSamples* earlier) {
  // Prometheus cuts each streamed chunk anew and sends it by itself, which takes twice as long for a few
  // samples. But a reply of samples is held whole.
  constexpr Millis kMostSeriesTime = 20'000 * 2 * kMinute;
  const auto series = static_cast<Millis>(std::max(request.expected_series, report_series_.load()));
  const bool is_small = series * read.range.length() <= kMostSeriesTime;
  const ReadQuery wanted{{read.choice.selector()}, read.range, {}, request.caller};
  if (is_small) {
    Collector collector(read, earlier);
    RETURN_IF_ERROR(remote_read(upstream_, wanted, ReadMode::kSamples, request.external_labels, collector));
    // Only its chunks are sure to have a histogram's custom bounds.
    if (!collector.has_unreadable_histogram()) return {};
    read.series = {};
    read.series_bytes = 0;
    read.reply.clear();
  }
  Collector collector(read, earlier);
  RETURN_IF_ERROR(remote_read(upstream_, wanted, ReadMode::kChunks, request.external_labels, collector));
  return {};
}

Millis SharedReads::drop_old() {
  const std::lock_guard lock(mutex_);
  shelf_.remove_if([this](const Shelved& shelved) {
    return !shelved.is_under_way && steady_now() >= shelved.read->asked_at + shelf_life_;
  });
  return kSecond;
}

bool agree(const FetchedSeries& a, const FetchedSeries& b, const SeriesChoice& choice, TimeRange range) {
  if (&a == &b) return true;
  const Selector selector = choice.selector();
  const auto differ = [&](const Labels& labels, SampleSpan ours, SampleSpan theirs) {
    ours = ours.within(range);
    theirs = theirs.within(range);
    constexpr auto kBits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
    return !(std::ranges::equal(ours.times, theirs.times) &&
             std::ranges::equal(ours.values, theirs.values, {}, kBits, kBits)) &&
           selector.matches(labels);
  };
  // Both mostly list the same series in one order, which spares the hash table.
  std::size_t first = 0;
  for (; first < std::min(a.size(), b.size()) && a.labels(first) == b.labels(first); ++first) {
    if (differ(a.labels(first), a.samples(first), b.samples(first))) return false;
  }
  absl::flat_hash_map<Labels, SampleSpan> unmatched(a.size() - first);
  for (std::size_t i = first; i < a.size(); ++i) unmatched.emplace(a.labels(i), a.samples(i));
  for (std::size_t i = first; i < b.size(); ++i) {
    const auto found = unmatched.find(b.labels(i));
    const SampleSpan ours = found != unmatched.end() ? std::exchange(found->second, {}) : SampleSpan();
    if (differ(b.labels(i), ours, b.samples(i))) return false;
  }
  return std::ranges::none_of(unmatched, [&](const auto& one) { return differ(one.first, one.second, {}); });
}

}  // namespace sketchcar
