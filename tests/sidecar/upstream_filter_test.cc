#include "sidecar/senders/upstream_filter.h"

#include <future>

#include "sidecar/http/url.h"
#include "sidecar/upstream/stream_labels.h"
#include "tests/sidecar/sender_rig.h"

namespace sketchcar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Millis kStart = 1000 * kHour;

class UpstreamsStream : public testing::Test {
 protected:
  UpstreamsStream() { poll(); }

  void poll() { filter.follow(stream); }

  /// Steps the filter for as long as the request waits for it.
  int write(const std::vector<Labels>& series) {
    std::future<int> status = std::async(std::launch::async, [&] { return rig.write(series, now); });
    while (status.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) filter.step();
    return status.get();
  }

  bool is_taken(const std::vector<Labels>& series) {
    rig.stored.clear();
    EXPECT_EQ(write(series), 204);
    return !rig.stored.empty();
  }

  Result<HttpResponse> answer(const HttpRequest& request) {
    Form form;
    RETURN_IF_ERROR(form.parse(query_of(request.target)));
    asked.emplace_back(form.get("match[]"));
    if (failure != 0) return text_response(failure, "no");
    return json_response(200, fmt::format(R"({{"status":"success","data":[{}]}})", owners[asked.back()]));
  }

  OwnStream stream = {{"copy", {"a", true}}, {"replica", {}}, {"site", {"lab", true}}};
  const Labels own = {{"copy", "a"}, {"site", "lab"}};
  const Labels twin = own.with("copy", "b");
  std::atomic<Millis> now = kStart;
  int failure = 0;
  std::map<std::string, std::string> owners;  ///< By selector.
  std::vector<std::string> asked;
  std::map<Labels, int> history;
  std::vector<std::string> rebuilt;
  std::vector<Millis> distrusted;

  FakeClient client{[this](const HttpRequest& request) { return answer(request); }};
  IgnoredSenders ignored;
  UpstreamFilter filter{client,
                        {[this](const auto& visit) {
                           for (const auto& series : history) visit(series.first);
                         },
                         [this](const std::string& metric) { rebuilt.push_back(metric); },
                         [this](Millis since) { distrusted.push_back(since); }},
                        ignored,
                        [this] { return now.load(); }};
  SenderRig rig{[this](const SentRequest& request) { return filter.screen(request); }};
};

TEST_F(UpstreamsStream, IsTakenWithoutAQuestion) {
  EXPECT_TRUE(is_taken(scrape(own, {"up", "jobs"}, 50)));
  EXPECT_THAT(asked, IsEmpty());
}

TEST_F(UpstreamsStream, IsTheOnlyOneTaken) {
  for (const Labels& other :
       {twin, own.with("site", "eu"), own.with("copy", ""), own.with("replica", "1"), Labels()})
    EXPECT_FALSE(is_taken(scrape(other, {"up", "jobs"}))) << other.to_string();
  EXPECT_THAT(ignored.metrics(now), HasSubstr("\nsketchcar_samples_ignored_total 10\n"));
}

TEST_F(UpstreamsStream, MayHaveSeriesWithTheirOwnValue) {
  owners[R"({site!=""})"] = R"("federated")";
  EXPECT_TRUE(is_taken(scrape(own.with("site", "eu"), {"federated"}, 9)));
  EXPECT_TRUE(is_taken(scrape(own.with("site", "us"), {"federated"}, 9)));
  EXPECT_THAT(asked, ElementsAre(R"({site!=""})"));
  EXPECT_FALSE(is_taken(scrape(twin.with("site", "eu"), {"federated"}, 9)));
}

TEST_F(UpstreamsStream, IsToldFromATwinsByASingleSeries) {
  owners[R"({copy!=""})"] = R"("files")";
  const std::vector<Labels> files = scrape(own.with("copy", "backup"), {"files"}, 9);
  EXPECT_FALSE(is_taken(joined(joined(files, scrape(twin, {"up"})), joined(files, files))));
  filter.step();
  EXPECT_FALSE(is_taken(scrape(twin, {"files"})));
  EXPECT_TRUE(is_taken(files));
}

TEST_F(UpstreamsStream, IsFetchedAgainIfItWasDroppedOnFalseGrounds) {
  EXPECT_FALSE(is_taken(scrape(twin, {"up"})));
  filter.step();
  EXPECT_FALSE(is_taken(scrape(twin, {"files"})));
  EXPECT_THAT(distrusted, IsEmpty());
  owners[R"({copy="b"})"] = R"("files")";
  now += 2 * kSecond;
  filter.step();
  EXPECT_THAT(distrusted, ElementsAre(testing::Le(kStart)));
  EXPECT_TRUE(is_taken(scrape(twin, {"files"})));
  EXPECT_FALSE(is_taken(scrape(twin, {"up"})));
}

TEST_F(UpstreamsStream, IsNotDroppedOnAGuess) {
  failure = 500;
  EXPECT_EQ(write(scrape(twin, {"up"})), 503);
  failure = 404;
  EXPECT_TRUE(is_taken(scrape(twin, {"up"})));
}

TEST_F(UpstreamsStream, IsFollowedThroughAReloadAndNeverReported) {
  EXPECT_FALSE(is_taken(scrape(twin, {"up"})));
  poll();
  EXPECT_FALSE(is_taken(scrape(twin, {"up"})));
  EXPECT_THAT(ignored.list(now), IsEmpty());
  stream["copy"].value = "b";
  poll();
  EXPECT_THAT(distrusted, ElementsAre(testing::Le(kStart)));
  EXPECT_TRUE(is_taken(scrape(twin, {"up"})));
}

TEST_F(UpstreamsStream, HasItsTwinListedWhileThatWrites) {
  for (int polls = 0; polls < 3; ++polls, poll()) write(scrape(twin, {"up"}));
  ASSERT_EQ(ignored.list(now).size(), 1);
  EXPECT_EQ(ignored.list(now)[0].mark.to_string(), R"({copy="b"})");
  EXPECT_THAT(ignored.list(now + 6 * kMinute), IsEmpty());
}

TEST_F(UpstreamsStream, ReplacesStoredHistoryThatAnotherSenderDoubled) {
  owners[R"({copy!=""})"] = R"("files")";
  for (const Labels& labels : joined(scrape({{"copy", "b"}}, {"jobs", "files"}), scrape({}, {"jobs", "up"})))
    history[labels];
  filter.step();
  EXPECT_THAT(rebuilt, ElementsAre("jobs"));
  write(scrape(twin, {"up"}));
  filter.step();
  EXPECT_THAT(rebuilt, testing::Contains("files"));
  EXPECT_THAT(rebuilt, testing::Not(testing::Contains("up")));
}

TEST(OwnStream, HasOnlyTheLabelsThatAreCertain) {
  const std::string here = "http://sidecar:9095/api/v1/write";
  struct Case {
    const char* why;
    std::vector<RemoteWriteEntry> entries;
    std::optional<ExternalLabels> configured;
    std::optional<ExpectedLabel> site;
    bool minds_replicas;
  };
  const Case cases[] = {
      {"upstream writes here", {{here}}, {}, {{"eu", true}}, true},
      {"perhaps through a proxy", {{"http://proxy/write"}}, {}, {{"eu", false}}, true},
      {"an agent feeds both", {}, {}, {{"eu", false}}, false},
      {"stripping nothing changes nothing that is sent", {{here}}, ExternalLabels(), {{"eu", true}}, true},
      {"the settings disagree", {{here}}, ExternalLabels{{"site", "us"}}, {}, true},
      {"a rule sets the label", {{here, {{.target_label = "site"}}}}, {}, {}, true},
      {"a rule may drop any", {{here, {{.action = "labeldrop"}}}}, {}, {}, false},
  };
  for (const Case& row : cases) {
    const OwnStream stream =
        own_stream_of({.external_labels = {{"site", "eu"}}, .remote_writes = row.entries},
                      {.external_labels = row.configured}, 9095);
    EXPECT_EQ(stream.contains("site") ? std::optional(stream.at("site")) : std::nullopt, row.site) << row.why;
    EXPECT_EQ(stream.contains("prometheus_replica"), row.minds_replicas) << row.why;
  }
}

}  // namespace
}  // namespace sketchcar
