#include "sidecar/backfill/backfiller.h"

#include <chrono>

#include "promql/model/time_text.h"
#include "sidecar/backfill/pacer.h"
#include "sidecar/backfill/progress_tracker.h"
#include "sidecar/backfill/remote_read.h"
#include "sidecar/http/api_reply.h"
#include "sidecar/support/ticker.h"

namespace sketchcar {
namespace {

constexpr Millis kIdlePause = 50;

Millis steady_now() {
  const auto since_epoch = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

/// A selector for each metric needs no escaping, and spares Prometheus sorting all their series together.
ReadQuery query_for(const Repair& repair) {
  ReadQuery query{.range = repair.range};
  for (const std::string& metric : repair.metrics) query.selectors.push_back(whole_metric(metric));
  return query;
}

/// Passes one request's series to the store.
class StoreFiller final : public SeriesSink {
 public:
  StoreFiller(Store& store, const std::atomic<bool>& is_stopping)
      : store_(store), is_stopping_(is_stopping) {}

  Status take_samples(const Labels& labels, SampleSpan samples) override {
    refusal = store_.fill(labels, samples);
    brought.samples += refusal.ok() ? samples.size() : 0;
    brought.series += std::exchange(last_series_, labels.hash()) != labels.hash() ? 1 : 0;
    return refusal;
  }
  Status check_still_wanted() override {
    return is_stopping_ ? Error{ErrorCode::kUnavailable, "the request was abandoned"} : Status();
  }

  Pacer::Brought brought;
  Status refusal;  ///< The store's.

 private:
  Store& store_;
  const std::atomic<bool>& is_stopping_;
  std::uint64_t last_series_ = 0;
};

}  // namespace

struct Backfiller::Parts {
  /// Returns how long to wait before the next step.
  Millis step();
  Status fetch_names(TimeRange range);
  Status fetch_samples(const Repair& repair, StoreFiller& filler);

  Store& store;
  HttpClient& upstream;
  Pacer pacer;
  const ExternalLabels external_labels;
  std::atomic<bool> is_stopping = false;
  ProgressTracker tracker;
  ReadMode preferred_mode = ReadMode::kChunks;
  std::optional<Ticker> ticker;
};

Millis Backfiller::Parts::step() {
  const std::optional<Repair> repair = store.begin_repair(pacer.limits());
  if (!repair) {
    if (tracker.progress().is_running && store.status().missing_length == 0)
      tracker.note_nothing_missing(steady_now());
    return kIdlePause;
  }
  StoreFiller filler(store, is_stopping);
  const Millis start = steady_now();
  tracker.note_request(start);
  const ReadMode mode = preferred_mode;
  Status status = repair->metrics.empty() ? fetch_names(repair->range) : fetch_samples(*repair, filler);
  const Millis end = steady_now();
  if (const Status finished = store.finish_repair(status.ok() && !is_stopping); !finished.ok())
    status = finished;

  if (is_stopping || (!status.ok() && preferred_mode != mode)) return 0;
  if (status.ok()) {
    tracker.note_success(filler.brought.samples, store.status(), end);
    return pacer.after_success(*repair, filler.brought, end - start);
  }
  tracker.note_failure(filler.brought.samples, status.error().message);
  return pacer.after_failure(*repair, end - start);
}

Status Backfiller::Parts::fetch_names(TimeRange range) {
  Form form{{"end", format_seconds(range.last)}};
  if (range.first > 0) form.add("start", format_seconds(range.first));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, fetch_metric_names(upstream, form));
  store.fill_names(names);
  return {};
}

Status Backfiller::Parts::fetch_samples(const Repair& repair, StoreFiller& filler) {
  const Result<ReadMode> read =
      remote_read(upstream, query_for(repair), preferred_mode, external_labels, filler);
  if (read.ok() ? *read == ReadMode::kSamples : read.error().code == ErrorCode::kUnsupported) {
    preferred_mode = ReadMode::kSamples;
    pacer.expect_plain_samples();
  }
  if (read.ok() || !filler.refusal.ok()) return filler.refusal;
  return Error{read.error().code, "remote read: " + read.error().message};
}

Backfiller::Backfiller(Store& store, HttpClient& upstream, const BackfillSettings& settings,
                       std::map<std::string, std::string> external_labels)
    : parts_(new Parts{store, upstream, Pacer(settings), std::move(external_labels)}) {
  parts_->ticker.emplace(std::bind_front(&Parts::step, parts_.get()));
}

Backfiller::~Backfiller() { parts_->is_stopping = true; }

BackfillProgress Backfiller::progress() const { return parts_->tracker.progress(); }

}  // namespace sketchcar
