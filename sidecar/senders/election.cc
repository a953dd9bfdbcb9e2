#include "sidecar/senders/election.h"

#include <utility>

#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxMarks = 4096;
constexpr std::size_t kMaxRecentFeeds = 256;

Mark mark_of(Label label) { return {std::string(label.name), std::string(label.value)}; }
bool is_marked(const ReplicaSeries& series, const Mark& mark) {
  return series.replica == Label{mark.name, mark.value};
}

/// Twins differ in a few series, as when one has found a new target first.
bool is_notable(std::size_t part, std::size_t whole) { return part * 10 > whole; }

/// The leader should have a later sample than it has sent by the time of `series`. Scrapes jitter a little.
bool is_overdue(const ReplicaSeries& series, const TrackedSeries& leaders) {
  return series.time > leaders.time + leaders.interval + leaders.interval / 10;
}

/// Two servers scrape a target at different moments, but evaluate a rule at the same.
bool is_in_step(const ReplicaSeries& series, const TrackedSeries& other) {
  return other.interval > 0 ? (series.time - other.time) % other.interval == 0 : series.time == other.time;
}

Error send_again(std::string_view why, const Mark& sender) {
  return make_error(ErrorCode::kUnavailable, "{}; {} should send this again", why, sender.to_string());
}

}  // namespace

/// One request, and those of its series that bear its sender's mark.
struct Election::Turn {
  Millis newest() const { return std::ranges::max(series, {}, &ReplicaSeries::time).time; }
  std::span<const Label> labels_of(const ReplicaSeries& one) const { return request.labels_of(*one.entry); }
  /// Whether a twin's copy of these series may be on its way.
  bool is_fresh() const { return !is_replayed && std::abs(now - newest()) < kScrapeRound; }

  const SentRequest& request;
  std::vector<ReplicaSeries> series;
  const Mark* sender = nullptr;
  Millis now = 0;
  bool is_replayed = false;
  const Mark* stored_as = nullptr;  ///< Once it is taken, for the series that are not tracked.
};

/// How the tracked series of a request lie among the feeds.
struct Election::Overlap {
  std::size_t tracked = 0;
  std::size_t unknown = 0;
  std::size_t senders_alone = 0;  ///< The sender leads these, and no twin has sent them.
  std::size_t strangers = 0;      ///< Another writes these, who is not known to be its twin.
  std::size_t simultaneous = 0;   ///< Of those, with samples at the very same times.
  std::size_t leaders = 0;        ///< A twin leads these.
  std::size_t overdue = 0;        ///< Of those.
  std::shared_ptr<Feed> stranger;
  std::vector<std::shared_ptr<Feed>> feeds;  ///< Those that the sender may write, the oldest first.
};

Election::Election(ElectionOptions options, IgnoredSenders& ignored)
    : options_(std::move(options)),
      ignored_(ignored),
      pairs_(options_.folder),
      series_(options_.max_tracked_series) {}

Result<Screening> Election::screen(const SentRequest& request, Millis now, bool is_replayed) {
  const auto has_replica = [this](std::span<const Label> labels) {
    return !options_.reader.replica_of(labels).name.empty();
  };
  if (!has_seen_replicas_ && !any_probed_series(request, has_replica)) return Screening();
  ReplicaRequest read = options_.reader.read(request);
  if (read.series.empty()) return Screening();

  Turn turn{.request = request, .series = std::move(read.series), .now = now, .is_replayed = is_replayed};
  std::unique_lock lock(mutex_);
  if (!has_seen_replicas_.exchange(true)) learn_stored_series(now);
  if (!is_replayed && !started_at_) started_at_ = now;
  if (read.has_unlabelled) {
    for (const ReplicaSeries& series : turn.series) {
      TrackedSeries* tracked = series_.find(series.fingerprint);
      if (tracked != nullptr && tracked->feed) Feed::current(tracked->feed)->has_come_with_unlabelled = true;
      note_own_label(series, now);
    }
  } else {
    turn.sender = keep_senders_series(turn.series, now);
  }
  const Result<bool> is_taken = turn.sender != nullptr ? decide(turn) : true;
  const bool have_labels_changed = std::exchange(have_labels_changed_, false);
  lock.unlock();  // The store calls relabel() under its own lock.
  if (have_labels_changed) options_.forget_series_keys();

  RETURN_IF_ERROR(is_taken);
  if (!*is_taken) return Screening{.is_ignored = true};
  return Screening{.relabel = [this, sender = turn.sender, stored_as = turn.stored_as](
                                  std::span<Label> labels) { relabel(labels, sender, stored_as); }};
}

void Election::relabel(std::span<Label> labels, const Mark* sender, const Mark* stored_as) {
  const std::optional<ReplicaSeries> series = options_.reader.read(labels);
  if (!series) return;
  const std::lock_guard lock(mutex_);
  if (TrackedSeries* tracked = series_.find(series->fingerprint)) {
    const std::shared_ptr<Feed>& feed = Feed::current(tracked->feed);
    stored_as = feed && feed->has_own_label() ? nullptr : tracked->stored_as;
  } else if (sender == nullptr || !is_marked(*series, *sender)) {
    return;
  }
  if (stored_as != nullptr && pairs_.are_twins(*stored_as, mark_of(series->replica)))
    std::ranges::find(labels, series->replica)->value = stored_as->value;
}

const Mark* Election::intern(const Mark& mark) {
  if (const auto found = marks_.find(mark); found != marks_.end()) return &*found;
  const bool has_room = marks_.size() < kMaxMarks || pairs_.is_paired(mark);
  return has_room && can_be_mark(mark.value) ? &*marks_.insert(mark).first : nullptr;
}

// A series that is stored under several marks says nothing of who comes first.
void Election::learn_stored_series(Millis now) {
  std::set<std::uint64_t> ambiguous;
  options_.for_each_series([&](const Labels& labels) {
    const std::optional<ReplicaSeries> series = options_.reader.read_stored(labels);
    TrackedSeries* tracked = series ? series_.add(series->fingerprint, now) : nullptr;
    if (tracked == nullptr) return;
    const Mark mark = mark_of(series->replica);
    if (tracked->stored_as != nullptr && pairs_.has_twins(*tracked->stored_as)) return;
    if (tracked->stored_as != nullptr) ambiguous.insert(series->fingerprint);
    const bool is_clear = marks_.size() < kMaxMarks / 2 && !ambiguous.contains(series->fingerprint);
    tracked->stored_as = is_clear || pairs_.has_twins(mark) ? intern(mark) : nullptr;
    if (tracked->stored_as != nullptr) note_metric(*tracked->stored_as, labels.metric_name());
  });
}

void Election::note_metric(const Mark& mark, std::string_view metric) {
  const std::size_t hash = std::hash<std::string_view>()(metric);
  std::optional<std::size_t>& only = only_metric_.try_emplace(&mark, hash).first->second;
  if (only != hash) only.reset();
}

bool Election::has_several_metrics(const Mark& mark) const {
  const auto only = only_metric_.find(&mark);
  return only != only_metric_.end() && !only->second;
}

void Election::note_own_label(const ReplicaSeries& series, Millis now) {
  TrackedSeries* tracked = series_.add(series.fingerprint, now);
  if (tracked == nullptr) return;
  if (tracked->stored_as != nullptr && pairs_.is_paired(*tracked->stored_as)) have_labels_changed_ = true;
  *tracked = {.seen_at = now, .has_own_label = true};
}

// Some of a replica's series may have the label themselves, and so another value.
const Mark* Election::keep_senders_series(std::vector<ReplicaSeries>& series, Millis now) {
  if (std::ranges::any_of(series, [&](const auto& one) { return one.replica != series.front().replica; })) {
    std::ranges::stable_sort(series, {}, &ReplicaSeries::fingerprint);
    for (std::size_t i = 1; i < series.size(); ++i) {
      if (series[i].fingerprint == series[i - 1].fingerprint && series[i].replica != series[i - 1].replica)
        note_own_label(series[i], now);
    }
  }
  std::erase_if(series, [&](const ReplicaSeries& one) {
    TrackedSeries* tracked = series_.find(one.fingerprint);
    if (tracked != nullptr) tracked->seen_at = now;
    return tracked != nullptr && tracked->has_own_label;
  });
  std::map<Label, std::size_t> counts;
  for (const ReplicaSeries& one : series) ++counts[one.replica];
  const auto claim = [this](const auto& count) {
    return std::pair(pairs_.is_paired(mark_of(count.first)), count.second);
  };
  const auto best = std::ranges::max_element(counts, {}, claim);
  if (best == counts.end() || (!claim(*best).first && best->second * 2 <= series.size())) return nullptr;
  std::erase_if(series, [&](const ReplicaSeries& one) { return one.replica != best->first; });
  return intern(mark_of(best->first));
}

bool Election::may_write(const Feed& feed, const Mark& sender) const {
  return feed.stored_as == &sender || (!feed.has_own_label() && pairs_.are_twins(*feed.stored_as, sender));
}

Election::Overlap Election::overlap_of(const Turn& turn) {
  Overlap overlap;
  std::map<const Mark*, std::shared_ptr<Feed>> restored;
  for (const ReplicaSeries& series : turn.series) {
    if (!series_.tracks(series.fingerprint)) continue;
    ++overlap.tracked;
    TrackedSeries* tracked = series_.find(series.fingerprint);
    if (tracked == nullptr || tracked->stored_as == nullptr) {
      ++overlap.unknown;
      continue;
    }
    if (!tracked->feed) {
      std::shared_ptr<Feed>& feed = restored[tracked->stored_as];
      if (!feed)
        feed = begin_feed(tracked->stored_as, intern(pairs_.leader_of(*tracked->stored_as)), turn.now);
      tracked->feed = feed;
    }
    const std::shared_ptr<Feed>& feed = Feed::current(tracked->feed);
    if (std::ranges::count(overlap.feeds, feed) == 0) {
      if (feed == overlap.stranger || !may_write(*feed, *turn.sender)) {
        ++overlap.strangers;
        overlap.simultaneous += is_in_step(series, *tracked) ? 1 : 0;
        overlap.stranger = feed;
        continue;
      }
      overlap.feeds.push_back(feed);
    }
    if (feed->leader == turn.sender) {
      overlap.senders_alone += tracked->is_shared ? 0 : 1;
      continue;
    }
    tracked->is_shared = true;
    ++overlap.leaders;
    overlap.overdue += is_overdue(series, *tracked) ? 1 : 0;
  }
  std::ranges::stable_sort(overlap.feeds, {}, [](const auto& feed) { return feed->begun_at; });
  return overlap;
}

/// Gives whether the request is taken.
Result<bool> Election::decide(Turn& turn) {
  for (const ReplicaSeries& series : turn.series) note_metric(*turn.sender, series.metric);
  Overlap overlap = overlap_of(turn);
  if (overlap.strangers > 0) {
    ASSIGN_OR_RETURN(const bool is_twin, meet_stranger(turn, overlap));
    if (is_twin) overlap = overlap_of(turn);
  }
  if (overlap.feeds.empty()) return take_new_series(turn, overlap);

  // What no other replica writes is never dropped in bulk, though the rest of the request then comes twice.
  const bool is_apart = overlap.leaders > 0 && is_notable(overlap.senders_alone, overlap.tracked);
  if (is_apart) std::erase_if(overlap.feeds, [&](const auto& feed) { return feed->leader != turn.sender; });
  const std::shared_ptr<Feed> feed = overlap.feeds.front();
  for (std::size_t i = 1; i < overlap.feeds.size(); ++i) Feed::absorb(feed, *overlap.feeds[i]);
  if (feed->leader != turn.sender) return stand_by(turn, feed, overlap);
  take(turn, feed);
  return true;
}

/// Gives whether the sender has turned out to be a twin.
Result<bool> Election::meet_stranger(const Turn& turn, const Overlap& overlap) {
  Feed& stranger = *overlap.stranger;
  const bool is_simultaneous = overlap.simultaneous * 2 > overlap.strangers;
  // Only this name is a common one for a label of an application's own.
  stranger.has_simultaneous_copy |= turn.sender->name == "replica" && is_simultaneous;
  if (stranger.has_own_label()) return false;

  // Shards have series of their own, and the same rules.
  if (is_simultaneous && std::ranges::count(turn.series, "up", &ReplicaSeries::metric) == 0 &&
      likeliest_feed(turn))
    return false;

  if (!is_notable(overlap.tracked - overlap.strangers - overlap.leaders, overlap.tracked) &&
      (has_several_metrics(*stranger.stored_as) || has_several_metrics(*turn.sender))) {
    RETURN_IF_ERROR(pairs_.add_twin(*stranger.stored_as, *turn.sender));
    have_labels_changed_ = true;
    return true;
  }
  if (overlap.feeds.empty()) RETURN_IF_ERROR(wait_for_elders(turn));
  // A later request of only the few series that they share must not pass for a twin's.
  if (overlap.strangers * 2 <= overlap.tracked) {
    for (const ReplicaSeries& series : turn.series) {
      TrackedSeries* tracked = series_.find(series.fingerprint);
      if (tracked != nullptr && tracked->feed && !may_write(*Feed::current(tracked->feed), *turn.sender))
        note_own_label(series, turn.now);
    }
  }
  return false;
}

// Were twins each to write some series first, those would be stored under two marks, and no longer join.
Status Election::wait_for_elders(const Turn& turn) const {
  std::map<const Mark*, bool> is_young;  // A server is while all its feeds are.
  for (const std::shared_ptr<Feed>& feed : recent_feeds_) {
    if (feed->absorbed_by || feed->leader->name != turn.sender->name) continue;
    is_young.try_emplace(feed->leader, true).first->second &=
        !feed->has_own_label() && feed->is_young(turn.now);
  }
  const bool is_too_early = !is_young.contains(turn.sender) &&
                            std::ranges::any_of(is_young, [](const auto& elder) { return elder.second; });
  if (!is_too_early || turn.is_replayed) return {};
  return send_again("it is too early to tell whether another replica writes the same series", *turn.sender);
}

/// Of those that the sender may write, by what their series have in common. Null if none fits.
std::shared_ptr<Feed> Election::likeliest_feed(const Turn& turn) const {
  const std::span<const Label> labels = turn.labels_of(turn.series.front());
  const auto closeness = [](const Feed& feed) { return feed.common_labels ? feed.common_labels->size() : 0; };
  std::shared_ptr<Feed> likeliest;
  for (const std::shared_ptr<Feed>& feed : recent_feeds_) {
    if (feed->absorbed_by || !may_write(*feed, *turn.sender) || !feed->may_hold(labels)) continue;
    if (!likeliest || closeness(*feed) > closeness(*likeliest)) likeliest = feed;
  }
  return likeliest;
}

Result<bool> Election::take_new_series(Turn& turn, const Overlap& overlap) {
  const std::shared_ptr<Feed> likeliest = likeliest_feed(turn);
  const bool has_feed =
      std::ranges::any_of(recent_feeds_, [&](const auto& feed) { return may_write(*feed, *turn.sender); });
  if (likeliest && overlap.tracked == 0 && likeliest->leader != turn.sender)
    return stand_by(turn, likeliest, overlap);

  const Mark* stored_as = turn.sender;
  const Mark* leader = turn.sender;
  if (likeliest) {
    stored_as = likeliest->stored_as;
    leader = likeliest->leader;
  } else if (!has_feed && pairs_.is_paired(*turn.sender)) {
    stored_as = intern(pairs_.stored_as(*turn.sender));
    leader = intern(pairs_.leader_of(pairs_.stored_as(*turn.sender)));
  } else if (overlap.strangers == 0) {
    RETURN_IF_ERROR(wait_for_elders(turn));
  }
  if (leader != turn.sender && turn.is_fresh())
    return send_again("the leading replica may yet write these series", *turn.sender);
  const bool continues_twin = (leader == turn.sender || turn.is_replayed) && stored_as != nullptr;
  take(turn, likeliest && overlap.tracked == 0
                 ? likeliest
                 : begin_feed(continues_twin ? stored_as : turn.sender, turn.sender, turn.now));
  return true;
}

Result<bool> Election::stand_by(Turn& turn, const std::shared_ptr<Feed>& feed, const Overlap& overlap) {
  const bool has_skipped =
      feed->front < std::min(turn.newest(), turn.now) && overlap.overdue * 2 >= overlap.leaders;
  if (!has_skipped && is_notable(overlap.unknown, overlap.tracked)) {
    if (turn.is_fresh()) return send_again("the leading replica may yet write these series", *turn.sender);
    take(turn, begin_feed(turn.sender, turn.sender, turn.now));
    return true;
  }
  if (!turn.is_replayed) {
    if (!has_skipped) {
      ignored_.count(turn.request);
      ignored_.report(
          *turn.sender,
          fmt::format("it stands by for {}, which writes the same ones", feed->leader->to_string()),
          turn.now);
      return false;
    }
    RETURN_IF_ERROR(take_over(turn, *feed));
  }
  feed->leader = turn.sender;
  take(turn, feed);
  return true;
}

Status Election::take_over(const Turn& turn, const Feed& feed) {
  // Counting from the sample's time lets a standby with a backlog take over all its feeds at once.
  if (turn.now - std::max({turn.newest(), feed.heard_at, *started_at_}) < kFailoverAfter)
    return send_again("the leading replica is late", *turn.sender);
  ignored_.withdraw(*turn.sender);
  if (pairs_.leader_of(*feed.stored_as) == *turn.sender) return {};
  RETURN_IF_ERROR(pairs_.set_leader(*feed.stored_as, *turn.sender));
  log_warning("{} has stopped writing, and {} takes over its series", feed.leader->to_string(),
              turn.sender->to_string());
  return {};
}

std::shared_ptr<Feed> Election::begin_feed(const Mark* stored_as, const Mark* leader, Millis now) {
  std::erase_if(recent_feeds_, [](const auto& feed) { return feed->absorbed_by != nullptr; });
  if (recent_feeds_.size() == kMaxRecentFeeds)
    recent_feeds_.erase(
        std::ranges::min_element(recent_feeds_, {}, [](const auto& feed) { return feed->heard_at; }));
  return recent_feeds_.emplace_back(std::make_shared<Feed>(
      Feed{.stored_as = stored_as, .leader = leader != nullptr ? leader : stored_as, .begun_at = now}));
}

void Election::take(Turn& turn, const std::shared_ptr<Feed>& feed) {
  for (const ReplicaSeries& series : turn.series) {
    TrackedSeries* tracked = series_.add(series.fingerprint, turn.now);
    if (tracked == nullptr || tracked->has_own_label) continue;
    if (tracked->stored_as == nullptr)
      *tracked = {.stored_as = feed->stored_as, .feed = feed, .seen_at = turn.now};
    if (Feed::current(tracked->feed) != feed || series.time <= tracked->time) continue;
    if (tracked->time > kStartOfTime) {
      tracked->interval = series.time - tracked->time;
      feed->interval = std::max(feed->interval, tracked->interval);
    }
    tracked->time = series.time;
  }
  feed->note(turn.series, turn.now);
  feed->narrow_to(turn.labels_of(turn.series.front()));
  feed->narrow_to(turn.labels_of(turn.series.back()));
  turn.stored_as = feed->stored_as;
}

}  // namespace sketchcar
