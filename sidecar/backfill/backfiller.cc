#include "sidecar/backfill/backfiller.h"

#include <chrono>
#include <condition_variable>
#include <set>
#include <thread>

#include "sidecar/backfill/pacer.h"
#include "sidecar/backfill/progress_tracker.h"
#include "sidecar/backfill/remote_read.h"

namespace sketchcar {
namespace {

constexpr Millis kIdlePause = 50;
constexpr Millis kMemoryLimitPause = 15 * kSecond;

Millis steady_now() {
  const auto since_epoch = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

/// A selector for each metric needs no escaping, and spares Prometheus sorting all their series together.
ReadQuery query_for(const Repair& repair) {
  ReadQuery query{.range = repair.range};
  for (const std::string& metric : repair.metrics)
    query.selectors.push_back({{Matcher::equal(std::string(kNameLabel), metric)}});
  return query;
}

/// Passes one request's series to the store.
class StoreFiller final : public SeriesSink {
 public:
  StoreFiller(Store& store, std::function<bool()> is_wanted)
      : store_(store), is_wanted_(std::move(is_wanted)) {}

  std::uint64_t samples() const { return samples_; }
  bool is_store_full() const { return is_store_full_; }

  Status take_samples(const Labels& labels, SampleSpan samples) override {
    Status status = store_.fill(labels, samples);
    if (status.ok()) samples_ += samples.size();
    is_store_full_ = !status.ok() && status.error().code == ErrorCode::kTooLarge;
    return status;
  }
  void take_native_histograms(std::string_view metric) override { store_.note_native_histograms(metric); }
  Status check_still_wanted() override {
    return is_wanted_() ? Status() : Error{ErrorCode::kUnavailable, "the request was abandoned"};
  }

 private:
  Store& store_;
  std::function<bool()> is_wanted_;
  std::uint64_t samples_ = 0;
  bool is_store_full_ = false;
};

}  // namespace

struct Backfiller::Parts {
  void run();
  Millis step();
  bool meets_new_metrics(const Repair& repair);
  Millis fetch(const Repair& repair);
  void prefer_samples();

  Store& store;
  HttpClient& upstream;
  Pacer pacer;
  const ExternalLabels external_labels;
  bool is_stopping = false;  // Guarded by `mutex`.
  std::mutex mutex;
  std::condition_variable stop_signal;

  ProgressTracker tracker;
  ReadMode preferred_mode = ReadMode::kChunks;
  std::set<std::string> paced_metrics;  // Those that the pacer's length allows for.
  std::thread thread;
};

void Backfiller::Parts::run() {
  for (;;) {
    const std::chrono::milliseconds pause(step());
    std::unique_lock lock(mutex);
    if (stop_signal.wait_for(lock, pause, [this] { return is_stopping; })) return;
  }
}

/// Returns how long to wait before the next step.
Millis Backfiller::Parts::step() {
  const std::optional<Repair> repair = store.begin_repair(pacer.limits());
  if (!repair) {
    if (store.status().missing_length > 0) return kIdlePause;  // Upkeep has to catch up.
    tracker.note_nothing_missing(steady_now());
    paced_metrics.clear();
    pacer.trust_profiles_again();
    return kIdlePause;
  }
  // Days of a small metric fit in a request. Days of a large one would keep its newest hours waiting.
  if (!repair->is_sized_by_profile && meets_new_metrics(*repair) && pacer.length() > Pacer::kFirstLength) {
    pacer.start_over();
    if (repair->range.length() > pacer.length()) {
      store.finish_repair(*repair, false);
      return 0;
    }
  }
  return fetch(*repair);
}

bool Backfiller::Parts::meets_new_metrics(const Repair& repair) {
  const std::size_t known = paced_metrics.size();
  paced_metrics.insert(repair.metrics.begin(), repair.metrics.end());
  return paced_metrics.size() > known;
}

Millis Backfiller::Parts::fetch(const Repair& repair) {
  const auto is_wanted = [&] {
    const std::lock_guard lock(mutex);
    return !is_stopping;
  };
  StoreFiller filler(store, is_wanted);
  const Millis start = steady_now();
  tracker.note_request(start);
  const Result<ReadMode> read =
      remote_read(upstream, query_for(repair), preferred_mode, external_labels, filler);
  const Millis end = steady_now();
  const bool is_abandoned = !is_wanted();
  store.finish_repair(repair, read.ok() && !is_abandoned);

  if (is_abandoned) return 0;
  if (read.ok()) {
    tracker.note_success(filler.samples(), repair.range.length() * static_cast<Millis>(repair.metrics.size()),
                         store.status().missing_length, end);
    if (*read == ReadMode::kSamples && preferred_mode == ReadMode::kChunks) prefer_samples();
    if (repair.is_sized_by_profile) return pacer.after_profiled_success(filler.samples(), end - start);
    return pacer.after_success(repair.range.length(), filler.samples(), end - start);
  }
  if (read.error().code == ErrorCode::kUnsupported && preferred_mode == ReadMode::kChunks) {
    prefer_samples();
    return 0;
  }
  if (repair.is_sized_by_profile) pacer.stay_within(repair.range.length());
  const Millis pause = pacer.after_failure(end - start);
  if (filler.is_store_full()) {
    tracker.note_failure(filler.samples(), read.error().message);
    return std::max(pause, kMemoryLimitPause);
  }
  tracker.note_failure(filler.samples(), "remote read: " + read.error().message);
  return pause;
}

void Backfiller::Parts::prefer_samples() {
  preferred_mode = ReadMode::kSamples;
  pacer.set_replies_held_whole(true);
  pacer.start_over();
}

Backfiller::Backfiller(Store& store, HttpClient& upstream, const BackfillSettings& settings,
                       std::map<std::string, std::string> external_labels)
    : parts_(new Parts{store, upstream, Pacer(settings), std::move(external_labels)}) {
  parts_->thread = std::thread(&Parts::run, parts_.get());
}

Backfiller::~Backfiller() {
  {
    const std::lock_guard lock(parts_->mutex);
    parts_->is_stopping = true;
  }
  parts_->stop_signal.notify_all();
  parts_->thread.join();
}

BackfillProgress Backfiller::progress() const { return parts_->tracker.progress(); }

}  // namespace sketchcar
