#include "sidecar/security/access.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr Millis kVerdictLifetime = 4 * kSecond;
constexpr Millis kRefreshAge = 2 * kSecond;
constexpr Millis kPatience = 3 * kSecond;
constexpr Millis kPollPause = 250;

// What strangers can cost, however many names they go by.
constexpr int kWorkers = 3;
constexpr std::size_t kMaxCallers = 4096;
constexpr std::size_t kMaxQueued = 128;
constexpr Millis kPausePerNewcomer = 100;
constexpr Millis kNewcomersInBurst = 50;

Error no_look_ups() { return {ErrorCode::kUnsupported, "upstream does not answer this caller's look-ups"}; }
Error no_verdict() { return {ErrorCode::kUnavailable, "upstream has not shown what this caller may read"}; }

}  // namespace

Access::Access(const Engine& engine, HttpClient& upstream, const DataFolder* folder, Clock clock)
    : upstream_(upstream),
      clock_(std::move(clock)),
      own_(engine, upstream, clock_),
      admitted_(folder),
      polling_([this, was_open = std::optional<bool>()]() mutable {
        own_.poll();
        const std::shared_ptr<const OwnView::Finding> own = own_.finding();
        if (own && std::exchange(was_open, own->status.ok()) != own->status.ok())
          admitted_.set(Identity().digest(), own->status.ok());
        return kPollPause;
      }) {
  for (int count = 0; count < kWorkers; ++count)
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

Status Access::check(const HttpRequest& request) {
  ASSIGN_OR_RETURN(const Identity caller, Identity::of(request));
  const std::string_view path = path_of(request.target);
  const bool looks_up = path.starts_with("/api/v1/label") || path == "/api/v1/series";
  RETURN_IF_ERROR(check_caller(caller, looks_up));
  // The parts of a mixed answer and audits are asked for with the caller's headers alone.
  return caller.has_parameters() ? check_caller({.headers = caller.headers}, false) : Status();
}

Status Access::check_caller(const Identity& caller, bool looks_up) {
  std::shared_ptr<const OwnView::Finding> own = own_.finding();
  if (own && !own->status.ok()) return own_.first_cause(own->status.error());
  if (own && caller.is_anonymous()) return looks_up && !own->view.may_look_up ? no_look_ups() : Status();

  const Identity::Digest digest = caller.digest();
  const Millis now = clock_();
  const auto is_within = [&](const std::optional<Verdict>& verdict, Millis age) {
    return own && verdict && verdict->generation >= own->generation && std::abs(now - verdict->time) < age;
  };
  std::unique_lock lock(mutex_);
  Entry* const entry = entry_for(digest, now);
  if (entry == nullptr) return no_verdict();
  if (!entry->verdict && !entry->has_been_recalled && own_.is_out_of_reach()) {
    entry->has_been_recalled = true;
    if (admitted_.contains(Identity().digest()) && admitted_.contains(digest))
      entry->verdict = {.is_admitted = true, .may_look_up = true};
  }
  if (!is_within(entry->verdict, kRefreshAge) && !entry->is_pending && queue_.size() < kMaxQueued) {
    entry->is_pending = true;
    entry->queued_at = now;
    queue_.push_back(caller);
    queued_.notify_one();
  }

  std::optional<Verdict> verdict = entry->verdict;
  if (!is_within(verdict, kVerdictLifetime) && !(verdict && own_.is_out_of_reach())) {
    // The entry may be evicted as soon as its probe ends.
    const auto find = [&] { return entries_.contains(digest) ? entries_.at(digest) : Entry(); };
    const Millis queued_at = entry->queued_at;
    judged_.wait_for(lock, std::chrono::milliseconds(std::min(kPatience, queued_at + kPatience - now)),
                     [&] { return !find().is_pending || find().queued_at != queued_at; });
    verdict = find().verdict;
    own = own_.finding();
    if (own) RETURN_IF_ERROR(own->status);
    const bool is_new =
        verdict && verdict->time >= queued_at && std::abs(now - verdict->time) < kVerdictLifetime;
    if (!is_new && !own_.is_out_of_reach()) return no_verdict();
  }
  if (!verdict) return no_verdict();
  if (verdict->is_admitted) return looks_up && !verdict->may_look_up ? no_look_ups() : Status();
  return Error{ErrorCode::kUnsupported, "upstream does not show this caller the same as it shows Sketchcar"};
}

Access::Entry* Access::entry_for(const Identity::Digest& digest, Millis now) {
  if (const auto found = entries_.find(digest); found != entries_.end()) return &found->second;
  const Millis paid_until =
      std::clamp(newcomers_paid_until_, now - kNewcomersInBurst * kPausePerNewcomer, now);
  newcomers_paid_until_ = paid_until;
  if (paid_until + kPausePerNewcomer > now) return nullptr;
  newcomers_paid_until_ += kPausePerNewcomer;
  if (entries_.size() >= kMaxCallers) evict();
  return &entries_[digest];
}

// Strangers go first, so that they cannot push out those who would be served through an outage.
void Access::evict() {
  entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& item) {
    const Entry& entry = item.second;
    return std::tuple(entry.is_pending, entry.verdict && entry.verdict->is_admitted, entry.queued_at);
  }));
}

void Access::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const Identity caller = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    const std::optional<Verdict> verdict = judge(caller);
    lock.lock();
    Entry& entry = entries_[caller.digest()];
    const bool is_news = verdict && (!entry.verdict || entry.verdict->is_admitted != verdict->is_admitted ||
                                     entry.verdict->may_look_up != verdict->may_look_up);
    if (verdict) entry.verdict = verdict;
    entry.is_pending = false;
    judged_.notify_all();
    if (!is_news) continue;
    lock.unlock();
    admitted_.set(caller.digest(), verdict->is_admitted && verdict->may_look_up);
    lock.lock();
  }
}

std::optional<Access::Verdict> Access::judge(const Identity& caller) {
  own_.poll();
  const std::shared_ptr<const OwnView::Finding> own = own_.finding();
  if (!own || !own->status.ok()) return std::nullopt;
  Verdict verdict{.generation = own->generation, .time = clock_()};

  const Result<View> view = own->probe->ask(upstream_, caller);
  verdict.may_look_up = view.ok() && view->may_look_up;
  verdict.is_admitted = view.ok() && view->lies_between(own->view, own->view);
  if (verdict.is_admitted || (!view.ok() && view.error().code != ErrorCode::kUnavailable)) return verdict;

  // Samples may have arrived since the finding. And an outage for this caller alone may be a rule's doing.
  const Result<View> again = own->probe->ask(upstream_, Identity());
  if (!view.ok() && !again.ok() && again.error().code == ErrorCode::kUnavailable) {
    own_.note_outage();
    return std::nullopt;
  }
  verdict.is_admitted = view.ok() && again.ok() && view->lies_between(own->view, *again);
  return verdict;
}

}  // namespace sketchcar
