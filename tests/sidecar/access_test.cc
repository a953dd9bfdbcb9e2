// Who counts as one caller, what a probe makes of a reply, and what is left of a report for a stranger.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sidecar/api/redaction.h"
#include "sidecar/security/probe.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

Headers::Field form_type() { return {"Content-Type", "application/x-www-form-urlencoded; charset=utf-8"}; }

HttpRequest with_headers(Headers headers) { return {"GET", "/api/v1/query?query=up", std::move(headers)}; }

TEST(Identity, IsWhateverUpstreamCouldDecideBy) {
  const std::vector<HttpRequest> requests = {
      with_headers({}),
      with_headers({{"Authorization", "a"}}),
      with_headers({{"Authorization", "b"}}),
      with_headers({{"Cookie", "a"}}),
      with_headers({{"X-Team", "a"}, {"X-Team", "b"}}),
      with_headers({{"X-Team", "b"}, {"X-Team", "a"}}),
      with_headers({{"X-Team", ""}}),
      with_headers({{"X-Tea", "m"}}),
      with_headers({{"X-Grafana-Org-Id", "2"}}),
      with_headers({{"X-Grafana-User", "ann"}}),
      with_headers({{"X-Forwarded-For", "10.0.0.1"}}),
      with_headers({{"Accepted-Team", "a"}}),
      {"GET", "/api/v1/query?query=up&team=a"},
      {"GET", "/api/v1/query?query=up&team=a&team=b"},
      {"GET", "/api/v1/query?query=up&%zz=a"},
      {"POST", "/api/v1/query", {form_type()}, "query=up&team=a"},
  };
  std::set<Identity::Digest> digests;
  for (const HttpRequest& request : requests) digests.insert(Identity::of(request)->digest());
  EXPECT_EQ(digests.size(), requests.size());
}

TEST(Identity, IsTheSameFromPanelToPanel) {
  const HttpRequest first{"GET", "/api/v1/query?%71uery=up&time=1&team=a", {{"X-A", "1"}, {"X-B", "2"}}};
  const HttpRequest second{"POST",
                           "/api/v1/query_range?team=a",
                           {{"x-b", "2"},
                            {"x-a", "1"},
                            form_type(),
                            {"X-Panel-Id", "4"},
                            {"X-Dashboard-Uid", "d"},
                            {"Traceparent", "00"},
                            {"Accept-Encoding", "gzip"},
                            {"Host", "here"}},
                           "query=down&start=1&end=2&step=1&timeout=5s"};
  EXPECT_EQ(Identity::of(first)->digest(), Identity::of(second)->digest());
  EXPECT_TRUE(Identity::of(with_headers({{"X-Request-Id", "7"}}))->is_anonymous());
}

TEST(Identity, CannotBeToldFromABodyThatIsNoFormOrIsHuge) {
  EXPECT_FALSE(Identity::of({"POST", "/", {{"Content-Type", "application/json"}}, R"({"team":"a"})"}).ok());
  EXPECT_FALSE(Identity::of({"POST", "/", {form_type()}, "team=" + std::string(100'000, 'a')}).ok());
  EXPECT_TRUE(Identity::of({"POST", "/", {form_type()}, "query=" + std::string(100'000, 'a')}).ok());
}

HttpResponse result(std::string_view rows) {
  return json_response(200, fmt::format(R"({{"data":{{"result":[{}]}}}})", rows));
}

TEST(AccessProbe, TellsAnOutageFromARefusal) {
  struct Case {
    const char* why;
    HttpResponse reply;
    std::optional<ErrorCode> failure;
  };
  const Case cases[] = {
      {"open", result(R"({"metric":{"team":"?"}})"), std::nullopt},
      {"a replaced matcher", result(R"({"metric":{"team":"a"}})"), ErrorCode::kUnsupported},
      {"a second matcher", result(R"({"metric":{}})"), ErrorCode::kUnsupported},
      {"another label", result(R"({"metric":{"team":"?","org":"1"}})"), ErrorCode::kUnsupported},
      {"an empty result for all", result(""), ErrorCode::kUnsupported},
      {"a made-up index", result(R"({"metric":{"sketchcar_probe":"9"},"value":[1,"1"]})"),
       ErrorCode::kUnsupported},
      {"other JSON", json_response(200, "[1]"), ErrorCode::kUnsupported},
      {"a broken login service", text_response(500, ""), ErrorCode::kUnsupported},
      {"a rate limit", text_response(429, ""), ErrorCode::kUnavailable},
      {"a gateway's timeout", text_response(504, ""), ErrorCode::kUnavailable},
  };
  const AccessProbe probe(AccessProbe::window_before(kDay), {"__name__", "team"}, {});
  for (const Case& row : cases) {
    FakeClient upstream([&row](const HttpRequest&) { return row.reply; });
    const Result<View> view = probe.ask(upstream, Identity());
    EXPECT_EQ(view.ok() ? std::nullopt : std::optional(view.error().code), row.failure) << row.why;
  }
}

TEST(View, MayLagBehindLateSamplesButNotLackSeries) {
  const View before{{4, 10}, "one"};
  const View after{{4, 12}, "one"};
  EXPECT_TRUE((View{{4, 11}, "one"}).lies_between(before, after));
  EXPECT_TRUE((View{{4, 12}, ""}).lies_between(before, after));
  EXPECT_FALSE((View{{4, 9}, "one"}).lies_between(before, after));
  EXPECT_FALSE((View{{5, 12}, "one"}).lies_between(before, after));
  EXPECT_FALSE((View{{4, 12}, "two"}).lies_between(before, after));
  const View narrowed{{4, 5}, "one"};
  EXPECT_FALSE(narrowed.lies_between(before, narrowed));
}

TEST(Redaction, KeepsOnlyWhatIsKnownToNameNothing) {
  EXPECT_EQ(
      redact_status(R"({"settled":true,"metrics":["m"],"new":{"a":"m"}})", {ErrorCode::kUnsupported, "no"}),
      R"({"metrics":[],"new":null,"settled":true,"withheld":"no"})");
  EXPECT_EQ(redact_metrics("# TYPE a gauge\na 1\nb{source=\"local\",le=\"1\"} 2\nc{shape=\"m{}\"} 3\n"
                           "d{code=\"204\",metric=\"m\"} 4\n"),
            "# TYPE a gauge\na 1\nb{source=\"local\",le=\"1\"} 2\n");
}

}  // namespace
}  // namespace sketchcar
