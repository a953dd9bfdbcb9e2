#include "sidecar/senders/election.h"

#include <deque>
#include <filesystem>
#include <random>

#include "sidecar/storage/data_folder.h"
#include "tests/sidecar/sender_rig.h"

namespace sketchcar {
namespace {

using testing::ElementsAre;

constexpr Millis kStart = 1000 * kHour;
constexpr Millis kScrape = 15 * kSecond;

/// A Prometheus: it scrapes on a schedule, and sends in order, each request until it is acknowledged.
struct Server {
  std::vector<Labels> series;
  Millis phase = 0;
  std::size_t per_request = 1000;
  bool is_down = false;
  std::deque<std::pair<std::vector<Labels>, Millis>> queue;
};

std::vector<Labels> target(std::string_view replica, const Labels& common = {}, int pods = 5) {
  return scrape(common.with("replica", replica), {"up", "jobs"}, pods);
}

class Elections : public testing::Test {
 protected:
  Elections() { restart(); }
  ~Elections() override { std::filesystem::remove_all(path); }

  void restart() {
    rig.keys.clear();
    election.emplace(
        ElectionOptions{.reader = {{"prometheus_replica", "replica"}, stripped},
                        .for_each_series = [this](const auto& visit) { rig.for_each_series(visit); },
                        .forget_series_keys = [this] { rig.keys.clear(); },
                        .folder = &folder,
                        .max_tracked_series = max_tracked},
        ignored);
    rig.receiver.set_external_labels(stripped);
  }

  Server& add(Server server) { return servers.emplace_back(std::move(server)); }

  void run(Millis length) {
    for (const Millis end = now + length; now < end; now += kSecond) {
      for (Server& server : servers) {
        if (!server.is_down) tick(server);
      }
    }
  }

  void tick(Server& server) {
    for (std::size_t i = 0; (now - kStart) % kScrape == server.phase && i < server.series.size(); ++i) {
      if (i % server.per_request == 0) server.queue.emplace_back().second = now;
      server.queue.back().first.push_back(server.series[i]);
    }
    while (!server.queue.empty() && rig.write(server.queue.front().first, server.queue.front().second) == 204)
      server.queue.pop_front();
  }

  /// Just these are stored, each up to now, with no scrape missing and hardly one twice.
  void expect_stored(const std::vector<Labels>& expected, Millis longest_gap = 2 * kScrape) {
    std::vector<std::string> wanted, found;
    for (const Labels& labels : expected) wanted.push_back(labels.to_string());
    for (const auto& [labels, times] : rig.stored) found.push_back(labels.to_string());
    std::ranges::sort(wanted);
    std::ranges::sort(found);
    ASSERT_THAT(found, testing::ContainerEq(wanted));
    for (const auto& [labels, times] : rig.stored) {
      SCOPED_TRACE(labels.to_string());
      Millis last = *times.begin();
      ASSERT_LE(times.size(), (now - last) / kScrape + 3);
      for (const Millis time : times) ASSERT_LE(time - std::exchange(last, time), longest_gap);
      ASSERT_LE(now - last, kScrape);
    }
  }

  const std::string path = fmt::format("{}election-{}", testing::TempDir(), std::random_device()());
  const DataFolder folder = *DataFolder::open(path);
  std::map<std::string, std::string> stripped;
  std::size_t max_tracked = 1000;
  Millis now = kStart;
  bool is_replayed = false;
  std::deque<Server> servers;
  IgnoredSenders ignored;
  std::optional<Election> election;
  SenderRig rig{[this](const SentRequest& request) { return election->screen(request, now, is_replayed); }};
};

TEST_F(Elections, ALoneSenderKeepsItsLabelsAndNeverWaits) {
  for (int round = 0; round < 3; ++round, now += kScrape) {
    EXPECT_EQ(rig.write(target("a", {{"job", "x"}}), now), 204);
    EXPECT_EQ(rig.write(target("a", {{"job", "y"}}), now), 204);
  }
  expect_stored(joined(target("a", {{"job", "x"}}), target("a", {{"job", "y"}})), kScrape);
}

TEST_F(Elections, TheStandbyIsDroppedThenHeldThenTaken) {
  const auto write = [&](std::string_view replica, Millis at) {
    now = kStart + at * kSecond;
    return rig.write(target(replica), now);
  };
  ASSERT_THAT((std::vector{write("a", 0), write("a", 15), write("b", 20)}), testing::Each(204));
  EXPECT_EQ(ignored.list(now).at(0).mark.value, "b");
  EXPECT_EQ(write("b", 35), 503);
  now += Election::kFailoverAfter;
  EXPECT_EQ(rig.write(target("b"), kStart + 35 * kSecond), 204);
  EXPECT_THAT(ignored.list(now), testing::IsEmpty());
  EXPECT_THAT(rig.stored.at(target("a")[0]), ElementsAre(kStart, kStart + kScrape, kStart + 35 * kSecond));
  EXPECT_EQ(rig.stored.size(), target("a").size());
}

TEST_F(Elections, SeriesGoOnThroughFailoversAndRestarts) {
  // With a table that is too small too, and with requests that each hold one metric.
  for (const auto& [tracked, per_request] :
       {std::pair{1000, 1000}, {1000, 30}, {1000, 7}, {32, 1000}, {32, 30}}) {
    SCOPED_TRACE(fmt::format("{} tracked, {} in a request", tracked, per_request));
    max_tracked = tracked;
    servers.clear();
    rig.stored.clear();
    if (folder.has("replicas")) folder.remove("replicas");
    restart();
    now = kStart;
    Server& a = add({.series = target("a", {}, 50), .per_request = static_cast<std::size_t>(per_request)});
    Server& b = add({.series = target("b", {}, 50), .phase = 4 * kSecond, .per_request = a.per_request});
    for (Server* failing : {&a, &b, &a}) {
      run(2 * kMinute);
      failing->is_down = true;
      run(2 * kMinute);
      failing->is_down = false;
      run(kMinute);
      restart();
    }
    run(2 * kMinute);
    expect_stored(a.series);
  }
}

TEST_F(Elections, ANewTargetJoinsTheOthersWhoeverFindsIt) {
  Server& a = add({.series = target("a", {{"job", "x"}, {"site", "eu"}}), .per_request = 10});
  Server& b =
      add({.series = target("b", {{"job", "x"}, {"site", "eu"}}), .phase = 4 * kSecond, .per_request = 10});
  const auto discover = [](Server& server, std::string_view job) {
    for (const Labels& labels : std::vector(server.series.begin(), server.series.begin() + 10))
      server.series.push_back(labels.with("job", job));
  };
  run(kMinute + kSecond);
  discover(a, "y");
  discover(b, "y");
  run(kMinute);
  a.is_down = true;
  run(kMinute);
  discover(a, "z");
  discover(b, "z");
  run(kMinute);
  expect_stored(a.series);
}

TEST_F(Elections, ATwinThatIsFirstWithASlowJobStillStandsBy) {
  const auto slow = [](std::string_view replica) { return target(replica, {{"job", "slow"}}); };
  add({.series = target("a")});
  Server& b = add({.series = target("b"), .phase = 4 * kSecond});
  b.queue.emplace_back(slow("b"), now);
  run(55 * kSecond);
  EXPECT_EQ(rig.write(slow("a"), now), 204);
  run(10 * kSecond);
  EXPECT_TRUE(b.queue.empty());
  for (const auto& [labels, times] : rig.stored) EXPECT_EQ(labels.get("replica"), "a");
}

TEST_F(Elections, ANewcomerDoesNotWaitForAnOldSendersNewTargets) {
  add({.series = target("a", {{"cluster", "eu"}})});
  run(2 * kMinute);
  EXPECT_EQ(rig.write(target("a", {{"cluster", "eu"}, {"job", "new"}}), now), 204);
  EXPECT_EQ(rig.write(target("b", {{"cluster", "us"}}), now), 204);
}

TEST_F(Elections, EachClusterHasItsOwn) {
  const auto in = [](std::string_view cluster, std::string_view replica) {
    return target(replica, {{"cluster", cluster}});
  };
  Server& eu = add({.series = in("eu", "a")});
  add({.series = in("eu", "b"), .phase = 5 * kSecond});
  run(kMinute);
  Server& us = add({.series = in("us", "b"), .phase = kSecond});
  add({.series = in("ap", "b"), .phase = 2 * kSecond});
  run(kMinute);
  add({.series = in("us", "a"), .phase = 9 * kSecond});
  for (Server* failing : {&eu, &us}) {
    run(kMinute);
    failing->is_down = true;
    run(kMinute);
    restart();
  }
  run(2 * kMinute);
  expect_stored(joined(joined(in("eu", "a"), in("us", "b")), in("ap", "b")));
}

TEST_F(Elections, ShardsLoseNothingThoughTheyShareTheSeriesOfRules) {
  std::vector<Labels> all;
  for (const char* shard : {"0", "1"}) {
    const Labels mark = {{"prometheus_replica", shard}};
    const Server& server = add({.series = joined(scrape(mark.with("instance", shard), {"up", "jobs"}, 8),
                                                 scrape(mark, {"job:up", "job:jobs"}, 4)),
                                .per_request = 20});
    all = joined(all, server.series);
  }
  run(3 * kMinute);
  expect_stored(all, kScrape);
}

TEST_F(Elections, AnApplicationsOwnLabelIsLeftAlone) {
  const auto lag = [](std::string_view replica) {
    return scrape({{"replica", replica}}, {"lag", "queued"}, 5);
  };
  const std::vector<Labels> series = joined(joined(lag("x"), lag("y")), scrape({}, {"up"}));
  for (const std::size_t per_request : {100, 10, 5, 7, 1}) {
    SCOPED_TRACE(per_request);
    servers.clear();
    rig.stored.clear();
    restart();
    for (int round = 0; round < 6; ++round, now += kScrape) {
      Server server{.series = series, .per_request = per_request};
      tick(server);
      EXPECT_TRUE(server.queue.empty());
      if (round == 2) restart();
    }
    expect_stored(series, kScrape);
  }
}

TEST_F(Elections, APairMayScrapeAnApplicationWithTheSameLabel) {
  const std::vector<Labels> own =
      joined(scrape({{"replica", "a"}}, {"lag"}, 9), scrape({{"replica", "b"}}, {"lag"}, 9));
  Server& a = add({.series = joined(target("a"), own)});
  add({.series = joined(target("b"), own), .phase = 4 * kSecond});
  run(kMinute);
  a.is_down = true;
  run(2 * kMinute);
  expect_stored(a.series);
}

TEST_F(Elections, RulesThatRunAtTheSameMomentDoNotHideAPair) {
  for (const char* replica : {"a", "b"})
    rig.write(scrape({{"replica", replica}}, {"ALERTS", "ALERTS_FOR_STATE"}), now - kScrape);
  rig.stored.clear();
  const auto all_of = [](std::string_view replica) {
    return joined(target(replica), scrape({{"replica", replica}}, {"ALERTS", "ALERTS_FOR_STATE"}));
  };
  add({.series = all_of("a")});
  add({.series = all_of("b"), .phase = 4 * kSecond});
  run(2 * kMinute);
  expect_stored(all_of("a"));
}

TEST_F(Elections, AStrippedReplicaLabelStaysStripped) {
  stripped = {{"replica", "a"}};
  restart();
  Server& a = add({.series = target("a")});
  run(kMinute);
  a.is_down = true;
  restart();
  add({.series = target("b"), .phase = 4 * kSecond});
  run(kMinute);
  expect_stored(target(""));
}

TEST_F(Elections, AReplayTakesAllThatWasTakenUnderTheSameLabels) {
  Server& a = add({.series = target("a")});
  add({.series = target("b"), .phase = 4 * kSecond});
  run(kMinute);
  a.is_down = true;
  run(kMinute);
  const auto before = std::exchange(rig.stored, {});
  restart();
  is_replayed = true;
  for (const Millis time : before.begin()->second)
    EXPECT_EQ(rig.write(target((time - kStart) % kScrape == 0 ? "a" : "b"), now = time), 204);
  EXPECT_TRUE(rig.stored == before);
}

TEST_F(Elections, TheSavedExampleLoadsAndADamagedFileIsSetAside) {
  std::filesystem::copy("tests/sidecar/examples/replicas-1", folder.path_of("replicas"));
  EXPECT_EQ(KnownPairs(&folder).leader_of({"replica", "a"}).value, "b");
  restart();
  EXPECT_EQ(rig.write(target("a"), now), 503);
  EXPECT_EQ(rig.write(target("b"), now), 204);
  expect_stored(target("a"));

  std::filesystem::resize_file(folder.path_of("replicas"), 20);
  EXPECT_FALSE(KnownPairs(&folder).is_paired({"replica", "a"}));
  EXPECT_TRUE(folder.has("replicas.unused-1"));
}

}  // namespace
}  // namespace sketchcar
