#include "sidecar/engine/engine.h"

#include <algorithm>

#include "precompute/upkeep/repair.h"
#include "sidecar/storage/storage.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::string_view kSecondWriter =
    "more samples are written here than upstream sends, and their labels do not tell the writers apart; give "
    "each Prometheus an external label of its own, or a Sketchcar of its own";

/// Snapshots hold this text, and one with another is not loaded, so its wording must stay.
std::string origin_of(const EngineSetup& setup, const HttpClient* upstream, const std::string& tenant) {
  std::string origin = upstream != nullptr ? "upstream " + upstream->url() : "no upstream";
  if (upstream != nullptr && !tenant.empty()) origin += ", tenant " + tenant;
  for (const auto& [name, value] : setup.external_labels)
    origin += fmt::format(", external label {}=\"{}\"", name, value);
  return setup.relabeling.empty() ? origin : origin + ", relabelling " + setup.relabeling;
}

}  // namespace

Dialect configured_dialect(const Settings& settings) {
  return {.version = settings.prometheus_version.value_or(PrometheusVersion{})};
}

Engine::Engine(const Settings& settings, HttpClient* upstream, Metrics& metrics, Clock clock,
               const DataFolder* folder)
    : settings_(settings),
      upstream_(upstream),
      findings_(upstream != nullptr ? folder : nullptr),
      store_({settings.ingest, settings.storage.memory_limit_bytes, upstream != nullptr,
              [this, clock] {
                const Millis replayed = replayed_time_;
                return replayed != kStartOfTime ? replayed : clock();
              }},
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
  DoubtedMetrics::Reasons doubts;
  for (const auto& [metric, doubt] : found.doubts) doubts.emplace(metric, doubt.reason);
  doubted_metrics_.replace(std::move(doubts));
  has_second_writer_ = found.has_second_writer;
  if (has_second_writer_) {
    log_warning("{}", kSecondWriter);
    doubted_metrics_.doubt_all(kSecondWriter);
  }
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
  // A snapshot loads only into an empty store.
  return upstream_ != nullptr && settings_.prometheus_version && settings_.ingest.external_labels &&
         !(storage_ && storage_->has_snapshot());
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
      HttpResponse response = storage_ ? storage_->write(request, receiver_) : receiver_.receive(request);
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
  doubted_metrics_.doubt_all(is_there ? kSecondWriter : "");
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
  for (const MetricStatus& metric : store_.metric_statuses()) store_.rebuild(metric.name, range);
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
  excluded_metrics_ = next->unfaithful_metrics;
  for (const auto& [metric, reason] : next->kept_for_hub) excluded_metrics_.erase(metric);
  // A metric is barred from answers before the store takes it, and until the store has let it go.
  DoubtedMetrics::Reasons barred = kept_for_hub_.reasons();
  barred.insert(next->kept_for_hub.begin(), next->kept_for_hub.end());
  kept_for_hub_.replace(std::move(barred));
  const std::shared_ptr<const EngineSetup> previous = this->setup();
  if (!previous || state == State::kDiscard || previous->external_labels != next->external_labels) {
    if (const Status status = restart_feeds(*next, state); !status.ok()) {
      if (!is_stopping_) log_error("saved state is not loaded: {}", status.error().message);
      return status;
    }
  } else {
    store_.set_unfaithful_metrics(excluded_metrics_);
    store_.replan(next->plan, next->dialect);
  }
  kept_for_hub_.replace(next->kept_for_hub);
  store_.forgo_until(shared_until(next->forwarding.remote_stores));
  {
    const std::lock_guard lock(mutex_);
    setup_ = std::move(next);
    start_backfill_if_free();
  }
  adopting.unlock();
  log_exclusions();
  return {};
}

void Engine::enforce_series_limit() {
  const std::unique_lock adopting(adopting_, std::try_to_lock);
  const std::size_t limit = settings_.limits.max_series;
  if (!adopting || !setup() || store_.status().series <= limit) return;
  std::vector<MetricStatus> metrics = store_.metric_statuses();
  std::erase_if(metrics, [](const MetricStatus& metric) { return !metric.excluded_for.empty(); });
  std::sort(metrics.begin(), metrics.end(), [](const auto& a, const auto& b) { return a.series < b.series; });
  std::size_t total = 0;
  for (const MetricStatus& metric : metrics) {
    total += metric.series;
    if (total <= limit) continue;
    excluded_metrics_[metric.name] =
        fmt::format("its {} series do not fit in limits.max_series, which is {}", metric.series, limit);
  }
  if (total > limit) store_.set_unfaithful_metrics(excluded_metrics_);
}

std::vector<MetricStatus> Engine::metric_statuses() const {
  std::vector<MetricStatus> metrics = store_.metric_statuses();
  for (MetricStatus& metric : metrics) {
    if (metric.excluded_for.empty()) metric.excluded_for = doubted_metrics_.reason_for(metric.name);
    if (metric.excluded_for.empty()) metric.excluded_for = kept_for_hub_.reason_for(metric.name);
  }
  return metrics;
}

void Engine::log_exclusions() {
  if (has_second_writer_) return;
  // Where all have one cause, the watcher has logged it. While a setup is being adopted, that is not known.
  const std::unique_lock adopting(adopting_, std::try_to_lock);
  if (const auto current = setup(); !adopting || !current || !current->forwarding.why_all.empty()) return;
  const std::lock_guard lock(logging_);
  std::map<std::string, std::string> excluded;
  for (const MetricStatus& metric : metric_statuses()) {
    const auto logged = logged_exclusions_.find(metric.name);
    const bool was_excluded = logged != logged_exclusions_.end();
    if (metric.excluded_for.empty()) {
      if (was_excluded) log_info("{} may be answered locally again", metric.name);
      continue;
    }
    if (!was_excluded || logged->second != metric.excluded_for)
      log_warning("{} is not answered locally: {}", metric.name, metric.excluded_for);
    excluded.emplace(metric.name, metric.excluded_for);
  }
  logged_exclusions_ = std::move(excluded);
}

void Engine::release_backfill() {
  const std::lock_guard lock(mutex_);
  may_backfill_ = true;
  start_backfill_if_free();
}

void Engine::start_backfill_if_free() {
  if (upstream_ == nullptr || !may_backfill_ || !setup_ || backfiller_) return;
  BackfillSettings backfill = settings_.backfill;
  backfill.samples_per_request =
      std::min(backfill.samples_per_request, most_samples_per_repair(settings_.storage.memory_limit_bytes));
  backfiller_ = std::make_unique<Backfiller>(store_, *upstream_, backfill, setup_->external_labels);
}

// Nothing that was labelled the old way may reach the store afterwards, so both feeds stop meanwhile.
Status Engine::restart_feeds(const EngineSetup& setup, State state) {
  std::unique_ptr<Backfiller> backfiller;
  {
    const std::lock_guard lock(mutex_);
    setup_.reset();
    backfiller = std::move(backfiller_);
  }
  backfiller.reset();
  takes_writes_ = false;
  const std::lock_guard no_writes(writes_);

  const auto change = [&] {
    if (state == State::kDiscard) store_.replan(Plan{}, setup.dialect);
    receiver_.set_external_labels(setup.external_labels);
    store_.forget_series_keys();
    store_.set_unfaithful_metrics(excluded_metrics_);
    store_.replan(setup.plan, setup.dialect);
  };
  if (storage_) {
    RETURN_IF_ERROR(storage_->enter(origin_of(setup, upstream_, settings_.security.tenant), change,
                                    std::bind_front(&Engine::replay, this)));
  } else {
    change();
  }

  takes_writes_ = true;
  return {};
}

// Which samples lie too far ahead must be judged as it was then.
std::optional<int> Engine::replay(const HttpRequest& request, Millis received_at) {
  if (is_stopping_) return std::nullopt;
  replayed_time_ = received_at;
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
