#include "sidecar/engine/engine.h"

#include <algorithm>

#include "sidecar/storage/storage.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::string_view kSecondWriter =
    "more samples are written here than upstream sends, and their labels do not tell the writers apart; give "
    "each Prometheus an external label of its own, or a Sketchcar of its own";

/// The manifest holds this text, and one with another is not loaded, so its wording must stay.
std::string origin_of(const EngineSetup& setup, const HttpClient* upstream, const std::string& tenant) {
  std::string origin = upstream != nullptr ? "an upstream" : "no upstream";
  if (upstream != nullptr && !tenant.empty()) origin += ", tenant " + tenant;
  for (const auto& [name, value] : setup.external_labels)
    origin += fmt::format(", external label {}=\"{}\"", name, value);
  return setup.relabeling.empty() ? origin : origin + ", relabelling " + setup.relabeling;
}

StoreOptions store_options(const Settings& settings, bool has_upstream, const DataFolder* folder,
                           Clock clock) {
  return {.ingest = settings.ingest,
          .retention = settings.storage.retention,
          .sample_retention = settings.storage.sample_retention,
          .memory_limit_bytes = settings.storage.memory_limit_bytes,
          .max_series = settings.limits.max_series,
          .has_upstream = has_upstream,
          .notes_changes = settings.transmit.has_value(),
          .folder = folder != nullptr ? folder->path_of(Storage::kBlocks) : "",
          .clock = std::move(clock)};
}

Exclusions::Rule second_writer_rule(bool is_there) {
  return [is_there](std::string_view) { return std::string(is_there ? kSecondWriter : ""); };
}

}  // namespace

Dialect configured_dialect(const Settings& settings) {
  return {.version = settings.prometheus_version.value_or(PrometheusVersion{}),
          .has_experimental_functions = !settings.upstream};
}

Engine::Engine(const Settings& settings, HttpClient* upstream, Metrics& metrics, Clock clock,
               const DataFolder* folder)
    : settings_(settings),
      upstream_(upstream),
      findings_(upstream != nullptr ? folder : nullptr),
      store_(store_options(settings, upstream != nullptr, folder,
                           [this, clock] {
                             const Millis replayed = replayed_time_;
                             return replayed != kStartOfTime ? replayed : clock();
                           }),
             Plan{}, configured_dialect(settings)),
      senders_(settings.ingest, store_, upstream, folder, clock),
      receiver_(settings.limits,
                [this, &metrics](const WriteBatch& batch) {
                  WriteOutcome outcome = apply(batch);
                  if (replayed_time_ == kStartOfTime) metrics.count_samples(outcome);
                  return outcome;
                },
                {.memory_limit_bytes = settings.storage.memory_limit_bytes,
                 .screen = [this](const SentRequest& request) {
                   const Millis replayed = replayed_time_;
                   return senders_.screen(request,
                                          replayed != kStartOfTime ? std::optional(replayed) : std::nullopt);
                 }}) {
  const Findings found = findings_.get();
  store_.restore_backdatings(found.backdatings);
  Exclusions::Reasons doubts;
  for (const auto& [metric, doubt] : found.doubts) doubts.emplace(metric, doubt.reason);
  store_.exclude(ExclusionCause::kCountsDiffer, Exclusions::listing(std::move(doubts)));
  has_second_writer_ = found.has_second_writer;
  if (has_second_writer_) log_warning("{}", kSecondWriter);
  store_.exclude(ExclusionCause::kSecondWriter, second_writer_rule(has_second_writer_));
  if (folder != nullptr)
    storage_ =
        std::make_unique<Storage>(settings.storage, *folder, store_, upstream != nullptr, std::move(clock));
  if (upstream != nullptr) {
    upstream_status_ =
        make_error(ErrorCode::kUnavailable, "upstream {} has not answered yet", upstream->url());
  }
}

Engine::~Engine() = default;

bool Engine::can_write_early() const {
  // Saved state loads only into an empty store.
  return upstream_ != nullptr && settings_.prometheus_version && settings_.ingest.external_labels &&
         !(storage_ && storage_->has_saved_state());
}

void Engine::write_early(const Plan& plan) {
  store_.replan(plan, configured_dialect(settings_));
  receiver_.set_external_labels(settings_.ingest.external_labels.value());
  takes_writes_ = true;
}

HttpResponse Engine::write(const HttpRequest& request) {
  // Checking before the lock as well keeps a steady stream of writes from starving adopt().
  if (takes_writes_) {
    const std::shared_lock lock(writes_);
    if (takes_writes_) {
      if (!request.headers.get("Retry-Attempt").empty()) store_.expect_retries();
      const Status room = store_.make_room();
      HttpResponse response = !room.ok() ? text_response(503, room.error().message)
                              : storage_ ? storage_->write(request, receiver_)
                                         : receiver_.receive(request);
      if (response.status == 413) note_lost_write();
      if (response.status >= 500) store_.expect_retries();
      return response;
    }
  }
  return text_response(503, why_not_set_up().message);
}

WriteOutcome Engine::apply(const WriteBatch& batch) {
  samples_received_ += batch.samples.size();
  if (has_second_writer_) return {};
  WriteOutcome outcome = store_.write(batch);
  // Before the sender is answered, so that a restart knows how far back to fetch what it was told is kept.
  if (outcome.shows_more_backdating)
    findings_.update([this](Findings& findings) { findings.backdatings = store_.backdatings(); });
  return outcome;
}

void Engine::set_second_writer(bool is_there) {
  if (has_second_writer_.exchange(is_there) == is_there) return;
  store_.exclude(ExclusionCause::kSecondWriter, second_writer_rule(is_there));
  findings_.update([is_there](Findings& findings) { findings.has_second_writer = is_there; });
  if (!is_there) return log_info("the second writer has gone, and writes are kept again");
  log_warning("every query is forwarded: {}", kSecondWriter);
  {
    const std::lock_guard writes_have_ended(writes_);
  }
  note_lost_write();
  fetch_again(kAllTime);
}

void Engine::fetch_again(TimeRange range) {
  store_.rebuild({}, range);
  if (storage_) storage_->save_discards();
}

void Engine::note_lost_write() {
  if (upstream_ != nullptr) store_.distrust_stream_since(kEndOfTime);
}

Error Engine::why_not_set_up() const {
  if (upstream_ == nullptr || storage_status().is_loading)
    return {ErrorCode::kUnavailable, "saved state is being loaded"};
  const Status status = upstream_status();
  return {ErrorCode::kUnavailable, "waiting to learn upstream's version and external labels" +
                                       (status.ok() ? "" : ": " + status.error().message)};
}

Status Engine::adopt(EngineSetup setup, State state) {
  std::unique_lock adopting(adopting_);
  auto next = std::make_shared<const EngineSetup>(std::move(setup));
  const std::shared_ptr<const EngineSetup> previous = this->setup();
  if (!previous || state == State::kDiscard || previous->external_labels != next->external_labels) {
    if (const Status status = restart_feeds(*next, state); !status.ok()) {
      if (!is_stopping_) log_error("saved state is not loaded: {}", status.error().message);
      return status;
    }
  } else {
    store_.exclude(ExclusionCause::kUnfaithfulStream, next->unfaithful);
    store_.replan(next->plan, next->dialect);
  }
  store_.forgo_until(next->forwarding.why_all.empty() ? shared_until(next->forwarding.remote_stores)
                                                      : kEndOfTime);
  takes_writes_ = !next->is_remembered;
  publish(std::move(next));
  adopting.unlock();
  log_exclusions();
  return {};
}

void Engine::publish(std::shared_ptr<const EngineSetup> setup) {
  std::unique_ptr<Backfiller> stopped;  // It ends once the lock is released.
  const std::lock_guard lock(mutex_);
  setup_ = std::move(setup);
  if (upstream_ == nullptr || !setup_ || setup_->is_remembered) {
    stopped = std::move(backfiller_);
  } else if (!backfiller_) {
    backfiller_ =
        std::make_unique<Backfiller>(store_, *upstream_, settings_.backfill, setup_->external_labels);
  }
}

void Engine::log_exclusions() {
  constexpr std::size_t kMostLoggedUnused = 20;
  if (has_second_writer_) return;
  // Where all have one cause, the watcher has logged it. While a setup is being adopted, that is not known.
  const std::unique_lock adopting(adopting_, std::try_to_lock);
  if (const auto current = setup(); !adopting || !current || !current->forwarding.why_all.empty()) return;
  const std::lock_guard lock(logging_);
  std::map<std::string, std::string> excluded;
  for (const MetricStatus& metric : store_.metric_statuses()) {
    const auto logged = logged_exclusions_.find(metric.name);
    const bool was_excluded = logged != logged_exclusions_.end();
    if (metric.excluded_for.empty()) {
      if (was_excluded) log_info("{} may be answered locally again", metric.name);
      continue;
    }
    // One relabelling rule may leave out thousands that nobody misses.
    if (!was_excluded && !metric.is_in_use && excluded.size() >= kMostLoggedUnused) continue;
    if (!was_excluded || logged->second != metric.excluded_for)
      log_warning("{} is not answered locally: {}", metric.name, metric.excluded_for);
    excluded.emplace(metric.name, metric.excluded_for);
  }
  logged_exclusions_ = std::move(excluded);
}

// Nothing that was labelled the old way may reach the store afterwards, so both feeds stop meanwhile.
Status Engine::restart_feeds(const EngineSetup& setup, State state) {
  publish(nullptr);
  takes_writes_ = false;
  const std::lock_guard no_writes(writes_);

  const auto change = [&] {
    if (state == State::kDiscard) store_.clear();
    receiver_.set_external_labels(setup.external_labels);
    store_.forget_series_keys();
    store_.exclude(ExclusionCause::kUnfaithfulStream, setup.unfaithful);
    store_.replan(setup.plan, setup.dialect);
  };
  if (storage_)
    return storage_->enter(origin_of(setup, upstream_, settings_.security.tenant), change,
                           std::bind_front(&Engine::replay, this));
  change();
  return {};
}

// Which samples lie too far ahead must be judged as it was then.
std::optional<int> Engine::replay(const HttpRequest& request, Millis received_at) {
  if (is_stopping_) return std::nullopt;
  replayed_time_ = received_at;
  static_cast<void>(store_.make_room());  // What was acknowledged is kept, though it may pass a limit.
  const int status = receiver_.receive(request).status;
  replayed_time_ = kStartOfTime;
  return status;
}

StorageStatus Engine::storage_status() const { return storage_ ? storage_->status() : StorageStatus(); }

std::shared_ptr<const EngineSetup> Engine::setup() const {
  const std::lock_guard lock(mutex_);
  return setup_;
}

void Engine::note_upstream(const Status& status) {
  const std::lock_guard lock(mutex_);
  upstream_status_ = status;
}

Status Engine::upstream_status() const {
  const std::lock_guard lock(mutex_);
  return upstream_status_;
}

std::optional<BackfillProgress> Engine::backfill_progress() const {
  const std::lock_guard lock(mutex_);
  if (!backfiller_) return std::nullopt;
  return backfiller_->progress();
}

}  // namespace sketchcar
