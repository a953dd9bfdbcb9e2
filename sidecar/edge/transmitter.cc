#include "sidecar/edge/transmitter.h"

#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr Millis kIdlePause = 50;
constexpr Millis kLongestBackoff = 3 * kSecond;

}  // namespace

Transmitter::Transmitter(const Settings& settings, Engine& engine, const Api& api, HubLink& link,
                         wire::Report head, Caller caller, Clock clock)
    : settings_(settings),
      engine_(engine),
      api_(api),
      link_(link),
      caller_(std::move(caller)),
      clock_(std::move(clock)),
      head_(std::move(head)),
      pusher_({settings.transmit->epsilon, settings.transmit->buffer}) {}

void Transmitter::take(const wire::Wishes& wishes, const std::string& reply_to) {
  const std::lock_guard lock(mutex_);
  wishes_.emplace_back(wishes, reply_to);
  suspects_released_ = false;
}

void Transmitter::introduce(const wire::Hello& hello) {
  const std::lock_guard lock(mutex_);
  hello_ = hello;
}

void Transmitter::suspect_released_hub() {
  const std::lock_guard lock(mutex_);
  suspects_released_ = true;
}

Millis Transmitter::step() {
  follow_news();
  if (outbox_.empty() && (released_ || !pusher_.empty()) && engine_.setup()) {
    const StreamProgress progress = engine_.store().progress();
    const Millis interval = settings_.transmit->interval;
    if (is_due_ || progress.front - checked_.front >= interval ||
        std::abs(clock_() - checked_at_) >= interval)
      check(progress);
  }
  const bool had_frame = !outbox_.empty();
  if (had_frame) {
    const Status sent = send_next();
    trouble_.note(sent);
    backoff_ = sent.ok() ? 0 : std::clamp(2 * backoff_, kIdlePause, kLongestBackoff);
  }
  const std::lock_guard lock(mutex_);
  progress_.is_settled =
      outbox_.empty() && (pusher_.empty() || (!is_due_ && (has_asked_upstream_ || !settings_.upstream)));
  delivered_writes_ = pusher_.empty() ? std::nullopt : std::optional(checked_.writes);
  return had_frame ? backoff_ : is_due_ && !pusher_.empty() ? 1 : kIdlePause;
}

void Transmitter::follow_news() {
  std::unique_lock lock(mutex_);
  const auto wishes = std::exchange(wishes_, {});
  progress_.is_settled &= wishes.empty();
  const std::optional<Site> site = suspects_released_ ? std::optional(read_site(hello_)) : std::nullopt;
  lock.unlock();
  for (const auto& [wished, reply_to] : wishes) adopt(wished, reply_to);
  if (site && !(released_ && released_->site() == *site)) {
    released_.emplace(head_, *site, settings_.transmit->epsilon, pusher_, clock_());
    outbox_.clear();
    is_due_ = true;
  }
  while (const std::optional<std::string> notice = released_ ? link_.next_notice() : std::nullopt)
    trouble_.note(heed_released(*notice));
}

void Transmitter::adopt(const wire::Wishes& wishes, const std::string& reply_to) {
  if (released_) {
    released_.reset();
    pusher_.clear();
    outbox_.clear();
    coder_.reset();
    trouble_.note({});
  }
  const bool resyncs = wishes.needs_new_epoch() && coder_;
  if (resyncs) coder_.reset();
  version_ = read_version(wishes.version());
  for (const wire::Wish& wish : wishes.streams()) {
    const Result<PartPlan> plan = PartPlan::read(wish.part(), version_);
    if (plan.ok())
      pusher_.want(*plan, read_times(wish.missing()), clock_() + std::clamp<Millis>(wish.lease(), 0, kDay));
    if (!plan.ok()) log_warning("a stream that the hub wishes for is not pushed: {}", plan.error().message);
  }
  is_due_ = true;
  {
    const std::lock_guard lock(mutex_);
    progress_.resyncs += resyncs ? 1 : 0;
    if (std::exchange(progress_.plan_id, wishes.plan_id()) != wishes.plan_id())
      log_info("following the hub's plan {:016x}", wishes.plan_id());
  }
  wire::Report receipt;
  receipt.set_edge_id(head_.edge_id());
  receipt.set_instance(head_.instance());
  receipt.set_wishes(wishes.id());
  static_cast<void>(link_.report(receipt.SerializeAsString(), reply_to));  // Or the hub sends them again.
}

void Transmitter::check(const StreamProgress& progress) {
  Store& store = engine_.store();
  checked_ = progress;
  checked_at_ = clock_();
  const Millis settled = settings_.upstream ? store.complete_until() : progress.settled;
  pushed_until_ = std::max(pushed_until_, settled);
  // While backfill runs, Prometheus has enough to do, and the store will soon have the samples.
  has_asked_upstream_ = settings_.upstream && store.status().is_settled;
  Pusher::Check check{checked_at_, pusher_.empty() ? PastChanges() : store.take_changes(pushed_until_),
                      has_asked_upstream_};
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  for (auto& [metric, range] : check.changes)  // A hub takes every site to have the usual lookback.
    range.last += setup ? std::max<Millis>(0, setup->dialect.lookback - Dialect().lookback) : 0;
  OwnSite site(
      settings_, engine_, api_,
      {caller_, released_ ? released_->version() : version_, std::nullopt, settled, released_.has_value()});
  const Shipment shipment = pusher_.check(check, site);
  is_due_ = pusher_.has_backlog();
  for (std::string& frame :
       released_ ? released_->write(shipment, progress, checked_at_) : frames_for(shipment, checked_at_))
    outbox_.push_back(std::move(frame));
}

std::vector<std::string> Transmitter::frames_for(const Shipment& shipment, Millis now) {
  if (shipment.changes.empty() && shipment.updates.empty()) return {};
  const bool begins_epoch = !coder_ || std::abs(now - epoch_began_) >= kLongestEpoch;
  if (begins_epoch) {
    coder_.emplace();
    epoch_began_ = now;
    head_.set_epoch(head_.epoch() + 1);
    head_.set_sequence(0);
  }
  wire::Report head = head_;
  if (begins_epoch &&
      settings_.transmit->link.is_nats()) {  // For a hub that reads it once this edge is gone.
    const std::lock_guard lock(mutex_);
    *head.mutable_hello() = hello_;
  }
  write_changes(shipment.changes, *head.mutable_changes());
  std::vector<std::string> frames = reports_with(head, coder_->encode(shipment.updates));
  head_.set_sequence(head_.sequence() + std::ssize(frames));
  return frames;
}

Status Transmitter::send_next() {
  const std::size_t bytes = outbox_.front().size();
  ASSIGN_OR_RETURN(const std::optional<std::string> reply, link_.deliver(outbox_.front()));
  if (reply && !released_) return Error{ErrorCode::kUnavailable, "the hub is of an earlier release"};
  if (reply) RETURN_IF_ERROR(heed_released(*reply));
  if (!outbox_.empty()) outbox_.pop_front();
  const std::lock_guard lock(mutex_);
  ++progress_.frames;
  progress_.bytes += bytes;
  return {};
}

Status Transmitter::heed_released(std::string_view reply) {
  ASSIGN_OR_RETURN(const bool begins_again, released_->heed(reply, clock_()));
  if (!begins_again) return {};
  outbox_.clear();
  is_due_ = true;
  const std::lock_guard lock(mutex_);
  progress_.is_settled = false;
  progress_.plan_id = released_->plan_id();
  return {};
}

Transmitter::Progress Transmitter::progress() const {
  const std::uint64_t writes = engine_.store().progress().writes;
  const std::lock_guard lock(mutex_);
  Progress progress = progress_;
  progress.error = trouble_.cause();
  progress.is_settled &=
      progress.plan_id != 0 && wishes_.empty() && delivered_writes_.value_or(writes) == writes;
  return progress;
}

}  // namespace sketchcar
