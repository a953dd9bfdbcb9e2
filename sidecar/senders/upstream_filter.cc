#include "sidecar/senders/upstream_filter.h"

#include <chrono>
#include <utility>

namespace sketchcar {
namespace {

constexpr std::chrono::milliseconds kIdleWait(200);
constexpr std::chrono::seconds kAnswerWait(2);
constexpr Millis kVerifyInterval = 2 * kSecond;
/// How far apart a sample may come here and to upstream, from an agent that feeds both.
constexpr Millis kSlack = kMinute;
/// A stale marker comes after the last sample that a look-up would find.
constexpr Millis kLookBack = kHour;
constexpr std::size_t kMaxForeign = 64;
/// After a reload that changes its external labels, upstream looks foreign until a whole poll has followed.
constexpr std::uint64_t kPollsBeforeReport = 2;

bool is_unexpected(std::string_view value, const ExpectedLabel& expected) {
  return value != expected.value && (value.empty() ? expected.is_required : can_be_mark(value));
}

/// Runs `task` with the lock released.
template <typename Task>
auto unlocked(std::unique_lock<std::mutex>& lock, const Task& task) {
  lock.unlock();
  auto result = task();
  lock.lock();
  return result;
}

template <typename Predicate>
MetricNames stored_metrics(const StoreRepairs& store, const Predicate& has_series) {
  MetricNames metrics;
  store.for_each_series([&](const Labels& labels) {
    if (has_series(labels)) metrics.emplace(labels.metric_name());
  });
  return metrics;
}

void rebuild_all_but(const StoreRepairs& store, const MetricNames& metrics, const MetricNames& owners) {
  for (const std::string& metric : metrics) {
    if (!owners.contains(metric)) store.rebuild(metric);
  }
}

}  // namespace

UpstreamFilter::UpstreamFilter(HttpClient& upstream, StoreRepairs store, IgnoredSenders& ignored, Clock clock)
    : upstream_(upstream), store_(std::move(store)), ignored_(ignored), clock_(std::move(clock)) {}

void UpstreamFilter::follow(const OwnStream& stream) {
  std::unique_lock lock(mutex_);
  ++polls_;
  if (stream == stream_) return;
  stream_ = stream;
  cleaning_due_at_ = kStartOfTime;
  const std::map<Mark, Foreign> former = std::exchange(foreign_, {});
  lock.unlock();
  for (const auto& [mark, foreign] : former) {
    ignored_.withdraw(mark);
    store_.distrust_stream(foreign.verified_at - kSlack);
  }
}

Result<Screening> UpstreamFilter::screen(const SentRequest& request) {
  std::unique_lock lock(mutex_);
  const auto is_odd = [this](std::span<const Label> labels) {
    return std::ranges::any_of(stream_, [labels](const auto& label) {
      return is_unexpected(value_in(labels, label.first), label.second);
    });
  };
  if (stream_.empty() || !any_probed_series(request, is_odd)) return Screening();

  std::set<std::string> asked;
  while (std::optional<Suspect> suspect = find_suspect(request)) {
    const Mark& mark = suspect->mark;
    // No label of a series' own can explain a missing one.
    if (mark.value.empty() || foreign_.contains(mark) || !asked.insert(mark.name).second) {
      if (!mark.value.empty() && owners_[mark.name].is_withheld && !foreign_.contains(mark)) break;
      ignore(request, *std::move(suspect));
      return Screening{.is_ignored = true};
    }
    RETURN_IF_ERROR(ask(lock, *suspect));
  }
  return Screening();
}

std::optional<UpstreamFilter::Suspect> UpstreamFilter::find_suspect(const SentRequest& request) const {
  static const MetricNames none;
  for (const WriteBatch::Entry& entry : request.batch.entries) {
    const std::span<const Label> labels = request.labels_of(entry);
    if (labels.empty()) continue;
    for (const auto& [name, expected] : stream_) {
      const std::string_view value = value_in(labels, name);
      if (!is_unexpected(value, expected)) continue;
      const auto foreign = std::ranges::find_if(foreign_, [&](const auto& known) {
        return known.first.value == value && known.first.name == name;
      });
      const auto named = value.empty() ? owners_.end() : owners_.find(name);
      const MetricNames& owners = foreign != foreign_.end() ? foreign->second.owners
                                  : named != owners_.end()  ? named->second.metrics
                                                            : none;
      if (owners.contains(entry.metric_name)) continue;
      const Millis time =
          entry.sample_count > 0 ? request.batch.samples[entry.first_sample].time : kEndOfTime;
      return Suspect{{name, std::string(value)},
                     std::clamp<Millis>(time, 0, clock_()),
                     foreign != foreign_.end() ? none : owners};
    }
  }
  return std::nullopt;
}

// Only a look-up that begins from now on is sure to know of the request's series.
Status UpstreamFilter::ask(std::unique_lock<std::mutex>& lock, const Suspect& suspect) {
  NameOwners& owners = owners_[suspect.mark.name];
  owners.wanted = std::min(owners.wanted.value_or(kEndOfTime), suspect.sample_time - kLookBack);
  const std::uint64_t begun = look_ups_;
  changed_.notify_all();
  changed_.wait_for(lock, kAnswerWait, [&] { return std::max(owners.answered, owners.failed) > begun; });
  if (owners.answered > begun) return {};
  return make_error(ErrorCode::kUnavailable,
                    "upstream has yet to say whether series that match {} are its own; send them again",
                    suspect.mark.to_string());
}

void UpstreamFilter::ignore(const SentRequest& request, Suspect suspect) {
  const Millis now = clock_();
  if (foreign_.size() == kMaxForeign && !foreign_.contains(suspect.mark))
    foreign_.erase(
        std::ranges::min_element(foreign_, {}, [](const auto& known) { return known.second.dropped_at; }));
  Foreign& foreign =
      foreign_
          .try_emplace(suspect.mark,
                       Foreign{.owners = std::move(suspect.owners), .first_poll = polls_, .verified_at = now})
          .first->second;
  foreign.sample_time = suspect.sample_time;
  foreign.dropped_at = now;
  ignored_.count(request);
  if (polls_ < foreign.first_poll + kPollsBeforeReport) return;
  const Mark expected{suspect.mark.name, stream_.at(suspect.mark.name).value};
  ignored_.report(suspect.mark, "upstream's match " + expected.to_string(), now);
}

void UpstreamFilter::step() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kIdleWait, [this] {
    return std::ranges::any_of(owners_, [](const auto& name) { return name.second.wanted.has_value(); });
  });
  answer_questions(lock);
  const Millis now = clock_();
  if (now >= cleaning_due_at_) clean_history(lock);
  std::vector<Mark> due;
  for (const auto& [mark, foreign] : foreign_) {
    if (!mark.value.empty() && now >= foreign.due_at && foreign.verified_at <= foreign.dropped_at + kSlack)
      due.push_back(mark);
  }
  for (const Mark& mark : due) verify(lock, mark);
}

void UpstreamFilter::answer_questions(std::unique_lock<std::mutex>& lock) {
  for (auto& named : owners_) {
    NameOwners& owners = named.second;
    const std::optional<Millis> since = std::exchange(owners.wanted, std::nullopt);
    if (!since) continue;
    const std::uint64_t number = ++look_ups_;
    Result<MetricNames> found =
        unlocked(lock, [&] { return fetch_owners_of_name(upstream_, named.first, *since); });
    if (found.ok()) owners.metrics.merge(*found);
    owners.is_withheld = !found.ok() && found.error().code == ErrorCode::kUnsupported;
    (found.ok() || owners.is_withheld ? owners.answered : owners.failed) = number;
    changed_.notify_all();
  }
}

void UpstreamFilter::verify(std::unique_lock<std::mutex>& lock, const Mark& mark) {
  auto known = foreign_.find(mark);
  if (known == foreign_.end()) return;
  const Millis asked_at = clock_();
  const Millis since = known->second.sample_time - kLookBack;
  const Result<MetricNames> owners =
      unlocked(lock, [&] { return fetch_owners_of_mark(upstream_, mark, since); });
  known = foreign_.find(mark);
  if (known == foreign_.end()) return;
  Foreign& foreign = known->second;
  foreign.due_at = clock_() + kVerifyInterval;
  if (!owners.ok()) return;

  const bool may_have_erred = !std::ranges::includes(foreign.owners, *owners);
  const Millis doubtful_from =
      std::min(std::exchange(foreign.verified_at, asked_at), foreign.sample_time) - kSlack;
  const bool must_purge = !std::exchange(foreign.is_purged, true);
  foreign.owners = *owners;
  lock.unlock();
  if (may_have_erred) store_.distrust_stream(doubtful_from);
  if (must_purge) {
    const auto is_marked = [&](const Labels& labels) { return labels.get(mark.name) == mark.value; };
    rebuild_all_but(store_, stored_metrics(store_, is_marked), *owners);
  }
  lock.lock();
}

// Saved state may hold the series of a sender that has since gone, or has yet to come back.
void UpstreamFilter::clean_history(std::unique_lock<std::mutex>& lock) {
  cleaning_due_at_ = kEndOfTime;
  const OwnStream stream = stream_;
  const bool is_done = unlocked(lock, [&] {
    return std::ranges::all_of(stream, [this](const auto& label) {
      const MetricNames metrics = stored_metrics(store_, [&](const Labels& labels) {
        const std::string_view value = labels.get(label.first);
        return !value.empty() && value != label.second.value;
      });
      if (metrics.empty()) return true;
      const Result<MetricNames> owners = fetch_owners_of_name(upstream_, label.first, 0);
      if (owners.ok()) rebuild_all_but(store_, metrics, *owners);
      return owners.ok() || owners.error().code == ErrorCode::kUnsupported;
    });
  });
  if (!is_done) cleaning_due_at_ = std::min(cleaning_due_at_, clock_() + kVerifyInterval);
}

}  // namespace sketchcar
