// The ledger, the verdicts of audits, and the repair of damaged state.

#include <chrono>
#include <thread>

#include "precompute/catalog/catalog.h"
#include "promql/model/allowance.h"
#include "promql/model/time_text.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "sidecar/api/api.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::HasSubstr;

ExprPtr parsed(std::string_view text) { return *parse_query(text); }

TEST(Ledger, AFloodEvictsNothingValuable) {
  Ledger ledger([] { return std::set<std::string>{"planned"}; }, 20);
  const auto ask = [&](std::string_view shape, Millis time) {
    ledger.record(QueryEvent{
        .text = shape, .shape = shape, .source = AnswerSource::kLocal, .seconds = 2, .time = time});
  };
  ask("planned", 0);
  for (int use = 0; use < 3; ++use) ask("popular", 0);
  for (int use = 0; use < 1000; ++use) ask(std::to_string(use), kMinute + use);
  ledger.record(AuditRecord{.text = "popular", .shape = "popular", .error = 0.25, .prometheus_seconds = 10});

  const std::vector<LedgerEntry> entries = ledger.shapes();
  EXPECT_LE(entries.size(), 20);
  EXPECT_EQ(entries.front().shape, "popular");
  EXPECT_TRUE(entries.back().is_planned);
  EXPECT_THAT(to_json(ledger), AllOf(HasSubstr(R"("speedup":5.0)"), HasSubstr(R"("observed_error":0.25)")));
}

TEST(Ledger, TotalsOutlastTheEntries) {
  Ledger ledger([] { return std::set<std::string>(); }, 20);
  for (int number = 0; number < 100; ++number) {
    const std::string text = std::to_string(number) + std::string(number % 2 * 100'000, ' ');
    ledger.record(QueryEvent{.text = text, .shape = text, .source = AnswerSource::kLocal, .seconds = 1});
    ledger.record(AuditRecord{.text = text, .shape = text, .prometheus_seconds = 4});
  }
  const LedgerTotals totals = ledger.totals();
  EXPECT_LE(ledger.texts().size(), 20);
  EXPECT_EQ(totals.by_source[static_cast<std::size_t>(AnswerSource::kLocal)].count, 100);
  EXPECT_EQ(totals.audits, 100);
  EXPECT_EQ(totals.savings.prometheus_seconds - totals.savings.own_seconds, 300);
}

TEST(Ledger, SavingsRestOnlyOnTheSameQueryOverALikeRange) {
  struct Case {
    const char* why;
    const char* text;
    std::size_t minutes;
    int status;
    std::uint64_t timed_answers;
  };
  constexpr Case kCases[] = {
      {"the same", "m", 60, 200, 1},
      {"a step longer", "m", 61, 200, 1},
      {"a much longer range", "m", 600, 200, 0},
      {"another of its shape", "m{a='b'}", 60, 200, 0},
      {"a failure is no time of Prometheus's", "m", 60, 503, 0},
  };
  for (const auto& [why, text, minutes, status, timed_answers] : kCases) {
    Ledger ledger([] { return std::set<std::string>(); });
    ledger.record(QueryEvent{.text = text,
                             .shape = "m",
                             .grid = {0, kMinute, minutes},
                             .source = AnswerSource::kUpstream,
                             .status = status,
                             .seconds = 9});
    ledger.record(QueryEvent{.text = "m",
                             .shape = "m",
                             .grid = {0, kMinute, 60},
                             .source = AnswerSource::kMixed,
                             .status = 200,
                             .seconds = 1});
    EXPECT_EQ(ledger.totals().savings.answers, timed_answers) << why;
  }
}

TEST(Quarantine, CoversEveryQueryThatContainsTheCulpritForGrowingPauses) {
  FindingsFile findings(nullptr);
  Quarantine quarantine(findings);
  const ExprPtr culprit = parsed("sum(rate(m[5m]))");
  const ExprPtr container = parsed(R"(1 - sum(rate(m{a="b"}[1h])))");
  EXPECT_EQ(quarantine.add(*culprit, 0), kMinute);
  EXPECT_FALSE(quarantine.check(*container, kMinute - 1).ok());
  EXPECT_FALSE(Quarantine(findings).check(*container, kMinute - 1).ok()) << "after a restart";
  EXPECT_TRUE(quarantine.check(*parsed("max(rate(m[5m]))"), 0).ok());
  EXPECT_TRUE(quarantine.check(*container, kMinute).ok());
  EXPECT_TRUE(quarantine.is_on_probation(*container));
  quarantine.note_agreement(*container, kMinute);
  EXPECT_FALSE(quarantine.is_on_probation(*container));
  EXPECT_EQ(quarantine.add(*culprit, kHour), 4 * kMinute);
  EXPECT_EQ(quarantine.add(*culprit, 2 * kDay), kMinute);
}

using Values = std::map<std::string, double>;  // By the label `k`.
using Results =
    std::map<std::string, Values>;  // By a piece of the expression's text; "=" starts a whole one.

Result<Matrix> look_up(const Results& results, const Expr& expr) {
  const std::string text = to_promql(expr);
  for (const auto& [key, values] : results) {
    if (key != "=" + text && text.find(key) == std::string::npos) continue;
    Matrix matrix(1);
    for (const auto& [label, value] : values) matrix.values(matrix.add_row({{"k", label}}))[0] = value;
    return matrix;
  }
  return Matrix(1);
}

TEST(Audit, BlamesOnlyWhatNothingElseExplains) {
  struct Case {
    const char* why;
    AuditResult expected;
    const char* query;
    Values ours, theirs;
    Guarantee stated;
    Results our_parts, their_parts;
    std::optional<Values> ours_later;
  };
  using enum AuditResult;
  const Results tied = {{"=m", {{"a", 5}, {"b", 5}, {"c", 1}}}};
  const Results retied = {*tied.begin(), {"=topk(1, m)", {{"a", 5}}}};
  const Results huge = {{"=m", {{"a", 1e16}, {"b", 1}, {"c", -1e16}}}};
  const Results ranks = {{"0.5 + -0.01", {{"", 90}}}, {"0.5 + 0.01", {{"", 120}}}};
  const Case cases[] = {
      {"within the bound", kAgreed, "sum(m)", {{"", 101}}, {{"", 100}}, {0.01}},
      {"past the bound", kViolated, "sum(m)", {{"", 102}}, {{"", 100}}, {0.01}},
      {"a missing series", kViolated, "m", {}, {{"a", 1}}},
      {"an extra series", kViolated, "m", {{"a", 1}}, {}},
      {"NaN on both sides", kAgreed, "m", {{"a", std::nan("")}}, {{"a", std::nan("")}}},
      {"NaN on one side", kViolated, "m", {{"a", std::nan("")}}, {{"a", 1}}},
      {"a tie", kExcused, "topk(1, m)", {{"a", 5}}, {{"b", 5}}, {}, tied, tied},
      {"the wrong winner", kViolated, "topk(1, m)", {{"c", 1}}, {{"b", 5}}, {}, tied, tied},
      {"another's value", kViolated, "topk(1, m)", {{"c", 5}}, {{"b", 5}}, {}, tied, tied},
      {"a tie that falls alike when asked again",
       kExcused,
       "-topk(1, m)",
       {{"a", -5}},
       {{"b", -5}},
       {},
       retied,
       retied},
      {"a sum that cancels", kExcused, "sum(m)", {{"", 1}}, {{"", 0}}, {}, huge, huge},
      {"a sum that does not", kViolated, "sum(m)", {{"", 12}}, {{"", 11}}, {}, tied, tied},
      {"rounding at a step",
       kExcused,
       "floor(m)",
       {{"", 0}},
       {{"", 1}},
       {},
       {{"=m", {{"", 1 - 1e-15}}}},
       {{"=m", {{"", 1}}}}},
      {"within the rank bound", kAgreed, "quantile(0.5, m)", {{"", 119}}, {{"", 100}}, {0, 0.01}, {}, ranks},
      {"past the rank bound", kViolated, "quantile(0.5, m)", {{"", 121}}, {{"", 100}}, {0, 0.01}, {}, ranks},
      {"a miss by chance", kExcused, "count(m)", {{"", 103}}, {{"", 100}}, {0.01, 0, 0.01}},
      {"a miss beyond chance", kViolated, "count(m)", {{"", 150}}, {{"", 100}}, {0.01, 0, 0.01}},
      {"late samples", kIncomplete, "sum(m)", {{"", 1}}, {{"", 2}}, {}, {}, {{"count_over_time", {{"", 4}}}}},
      {"samples that came meanwhile", kChanged, "sum(m)", {{"", 1}}, {{"", 2}}, {}, {}, {}, Values{{"", 2}}},
  };
  for (Case row : cases) {
    const ExprPtr expr = parsed(row.query);
    row.their_parts["=" + to_promql(*expr)] = row.theirs;
    const auto answer = [&]() -> Result<Answer> {
      const Values values = std::exchange(row.ours, row.ours_later.value_or(row.ours));
      return Answer{.matrix = *look_up({{"", values}}, *expr), .guarantee = row.stated};
    };
    const References references{
        [&](const ExprPtr& part, const Grid&) { return look_up(row.our_parts, *part); },
        [&](const ExprPtr& part, const Grid&) { return look_up(row.their_parts, *part); }};
    EXPECT_EQ(examine({expr, {kHour, 1, 1}, answer, references}).result, row.expected) << row.why;
  }
}

TEST(Audit, BlamesAnAnswerThatTakesTheWholeBudget) {
  constexpr std::size_t kBudgetBytes = 1 << 20;
  QueryBudget budget(kBudgetBytes);
  const ExprPtr expr = parsed("m");
  const auto answer = [&]() -> Result<Answer> {
    const auto allowance = std::make_shared<Allowance>(1, nullptr, &budget);
    RETURN_IF_ERROR(allowance->keep(kBudgetBytes));
    return Answer{.matrix = *look_up({{"=m", {{"a", 1}}}}, *expr), .allowance = allowance};
  };
  const auto oracle = [](const ExprPtr& part, const Grid&) { return look_up({{"=m", {{"a", 2}}}}, *part); };
  EXPECT_EQ(examine({expr, {kHour, 1, 1}, answer, {oracle, oracle}}).result, AuditResult::kViolated);
}

constexpr Millis kStart = 20'000 * kDay;
constexpr Millis kEnd = kStart + 30 * kMinute;
constexpr const char* kSum = "sum(rate(m[2m]))";

/// The samples in `range` of a counter that gains 1 a second.
std::string counter(TimeRange range) {
  const Grid scrapes = Grid::multiples(15 * kSecond, range.clipped({kStart, kEnd}));
  std::string samples;
  for (std::size_t scrape = 0; scrape < scrapes.count; ++scrape) {
    samples += wire::sample(scrapes.at(scrape), static_cast<double>(scrapes.at(scrape) - kStart) / kSecond);
  }
  return wire::series({{"__name__", "m"}}, samples);
}

/// A process that holds the counter, with a table of kSum.
struct Node {
  Node(Settings given, HttpClient* client) : settings(std::move(given)), upstream(client) {
    const Plan plan{.metrics = {{"m", kHour}}, .tables = {{parsed(kSum), kMinute, kHour}}};
    EXPECT_TRUE(engine.adopt({.plan = plan}, Engine::State::kKeep).ok());
    for (const TimeRange range : {TimeRange{kStart, kEnd - 1}, TimeRange{kEnd, kEnd}})
      EXPECT_EQ(api.handle({"POST", "/api/v1/write", {}, wire::snappy(counter(range))}).status, 204);
    settle();
  }

  /// Backfill has a thread of its own, so this waits for it.
  void settle() {
    for (int tries = 0; tries < 6000; ++tries) {
      if (!engine.store().maintain() && engine.store().status().is_settled) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    FAIL() << "the store does not settle";
  }

  HttpResponse ask(Millis time) const {
    const Form form{{"query", fmt::format("2 * {}", kSum)}, {"time", format_seconds(time)}};
    return api.handle({"GET", "/api/v1/query?" + form.encode(), {{"Authorization", "Bearer viewer"}}});
  }

  int audits(std::string_view result) const {
    const std::string page = api.handle({"GET", "/metrics"}).body;
    const std::string series = fmt::format(R"(sketchcar_audits_total{{result="{}"}} )", result);
    return std::stoi(page.substr(page.find(series) + series.size()));
  }

  const Settings settings;
  HttpClient* const upstream;
  std::atomic<Millis> now = kEnd;
  const Clock clock = [this] { return now.load(); };
  Metrics metrics;
  Engine engine{settings, upstream, metrics, clock};
  Planning planning{settings, engine, {}, nullptr, clock};
  Proxy proxy{upstream, "self"};
  Api api{settings, engine, planning, proxy, metrics, clock};
};

class Auditing : public testing::Test {
 protected:
  Result<HttpResponse> as_prometheus(const HttpRequest& request) {
    if (request.target == "/api/v1/read") return wire::samples_reply(counter(kAllTime));
    if (request.target.starts_with("/api/v1/label/__name__/values"))
      return json_response(200, R"({"data":["m"]})");
    EXPECT_EQ(request.headers.get("Authorization"), expected_credentials_);
    node_.now += query_time_;
    return sound_.api.handle({request.method, request.target, request.headers, request.body});
  }

  static constexpr Millis kAsked = kEnd - 10 * kMinute;
  Millis query_time_ = 0;
  std::string expected_credentials_ = "Bearer viewer";
  Node sound_{{}, nullptr};
  FakeClient prometheus_{[this](const HttpRequest& request) { return as_prometheus(request); }};
  Node node_{{.trust = {.audit_share = 1}}, &prometheus_};
};

TEST_F(Auditing, CatchesAndRepairsADamagedTable) {
  const std::string right = sound_.ask(kAsked).body;
  ASSERT_EQ(node_.engine.store().status().tables, 1);
  Matrix wrong(1);
  wrong.values(wrong.add_row({}))[0] = 1.5;
  node_.engine.store().catalog().current_plan()->tables.at(0)->cells->write({kAsked, kMinute, 1}, wrong);
  ASSERT_THAT(node_.ask(kAsked).body, HasSubstr(R"("3"])"));

  node_.api.auditor().step();
  EXPECT_EQ(node_.audits("violated"), 1);
  EXPECT_NEAR(node_.api.ledger().shapes().at(0).worst_error, 0.5, 1e-9);
  node_.settle();
  const HttpResponse forwarded = node_.ask(kAsked);
  EXPECT_EQ(forwarded.body, right);
  EXPECT_THAT(std::string(forwarded.headers.get("X-Sketchcar-Reason")),
              HasSubstr("found sum(rate(m[1m])) wrong"));

  node_.now += Quarantine::kFirstPause;
  const HttpResponse repaired = node_.ask(kAsked);
  EXPECT_EQ(repaired.body, right);
  EXPECT_EQ(repaired.headers.get(kSourceHeader), "local");
  node_.api.auditor().step();
  EXPECT_EQ(node_.audits("agreed"), 1);
}

TEST_F(Auditing, KeepsToItsShareOfUpstreamTime) {
  query_time_ = kSecond;
  while (node_.now < kEnd + 75 * kSecond) {
    node_.ask(kAsked);
    node_.api.auditor().step();
    node_.now += kSecond;
  }
  EXPECT_EQ(node_.audits("agreed"), 2) << "one second in fifty";
}

TEST_F(Auditing, TimesEachQueryOnceWhileTheLedgerIsRead) {
  Node node({.trust = {.audit_share = 1e-300}}, &prometheus_);
  expected_credentials_.clear();
  for (const bool is_read : {false, true, true}) {
    node.now += kMinute;
    node.ask(kAsked);
    if (is_read) node.api.handle({"GET", "/sketchcar/v1/queries"});
    node.api.auditor().step();
    EXPECT_EQ(node.audits("agreed"), is_read ? 1 : 0);
  }
  EXPECT_EQ(node.api.ledger().totals().savings.answers, 3);
}

TEST_F(Auditing, ComparesThePresentAtOnce) {
  node_.engine.note_upstream({});
  EXPECT_EQ(node_.ask(kEnd).headers.get(kSourceHeader), "mixed");
  node_.api.auditor().step();
  EXPECT_EQ(node_.audits("agreed"), 1);
}

}  // namespace
}  // namespace sketchcar
