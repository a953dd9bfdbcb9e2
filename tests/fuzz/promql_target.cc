// The input is a query, a duration or a time. Whatever parses must print as something that parses the same.

#include <cmath>
#include <sstream>

#include "promql/model/time_text.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

// All that a node says apart from its operands, spelled without the printer.
std::string facts_of(const TimeShift& shift) {
  return fmt::format("{} {} {}", shift.offset, static_cast<int>(shift.anchor), shift.anchor_time);
}
std::string facts_of(const std::vector<std::string>& names) {
  std::string facts = "(";
  for (const std::string& name : names) facts += fmt::format("{}:{}", name.size(), name);
  return facts + ")";
}
std::string facts_of(const Selector& selector) {
  std::vector<std::string> matchers;
  matchers.reserve(selector.matchers.size());
  for (const Matcher& matcher : selector.matchers)
    matchers.push_back(facts_of({matcher.name(), matcher.value()}) +
                       std::to_string(static_cast<int>(matcher.type())));
  std::ranges::sort(matchers);
  return facts_of(matchers);
}
std::string facts_of(const NumberLiteral& node) {
  return std::isnan(node.value) ? "NaN" : std::to_string(std::bit_cast<std::uint64_t>(node.value));
}
std::string facts_of(const StringLiteral& node) { return node.value; }
std::string facts_of(const VectorSelector& node) { return facts_of(node.selector) + facts_of(node.shift); }
std::string facts_of(const RangeSelector& node) {
  return fmt::format("{} {} {}", facts_of(node.selector), node.range, facts_of(node.shift));
}
std::string facts_of(const Subquery& node) {
  return fmt::format("{} {} {}", node.range, node.step, facts_of(node.shift));
}
std::string facts_of(const Call& node) { return node.function; }
std::string facts_of(const Aggregate& node) {
  return fmt::format("{} {} {}", static_cast<int>(node.op), node.grouping.without,
                     facts_of(node.grouping.labels));
}
std::string facts_of(const Binary& node) {
  return fmt::format("{} {} {} {} {} {}", static_cast<int>(node.op), node.returns_bool, node.matching.on,
                     facts_of(node.matching.labels), static_cast<int>(node.matching.group),
                     facts_of(node.matching.included));
}
std::string facts_of(const Negation& /*node*/) { return ""; }

bool is_same_tree(const ExprPtr& one, const ExprPtr& other) {
  const auto facts = [](const auto& node) { return facts_of(node); };
  return one->type == other->type && one->node.index() == other->node.index() &&
         std::visit(facts, one->node) == std::visit(facts, other->node) &&
         std::ranges::equal(children(*one), children(*other), is_same_tree);
}

/// A little of each metric that the seeds ask for most.
StoreRig& small_store() {
  static const std::unique_ptr<StoreRig> rig = [] {
    Plan plan;
    Dataset data;
    for (const char* name :
         {"requests_total", "temperature", "special", "duration_seconds_bucket", "a", "b"}) {
      plan.metrics.push_back({name, kDay, PanePlan{{kMinute, 10 * kMinute}, kAllParts, 0.004}, true});
      for (const char* bound : {"1", "+Inf"}) {
        std::vector<Sample>& samples = data[Labels{{kNameLabel, name}, {"le", bound}, {"zone", "z"}}];
        for (int i = 0; i <= 90; ++i) samples.push_back({kEpoch + kMinute * i, i % 40 * 1.5 - 3});
      }
    }
    auto made = std::make_unique<StoreRig>(plan);
    made->stream(data, {kEpoch, kEpoch + 90 * kMinute});
    return made;
  }();
  return *rig;
}

void evaluate_on_small_store(const ExprPtr& expr, const Dialect& dialect, bool is_instant) {
  if (!is_instant && expr->type != ValueType::kVector && expr->type != ValueType::kScalar) return;
  const Query query{.expr = expr,
                    .grid = {kEpoch + 80 * kMinute, kMinute, is_instant ? 1U : 3U},
                    .is_instant = is_instant,
                    .dialect = dialect,
                    .target = {.relative = 0.01},
                    .max_points = 10'000};
  checked_answer(evaluate(query, *small_store().store.source(dialect), nullptr), query.target);
}

bool check_query(std::string_view text, const Dialect& dialect) {
  const Result<ExprPtr> expr = parse_query(text, dialect.version);
  if (!expr.ok()) {
    const ErrorCode code = expr.error().code;
    require(code == ErrorCode::kBadData || code == ErrorCode::kUnsupported || code == ErrorCode::kTooLarge,
            "a query is refused as bad, experimental or too large");
    return false;
  }
  const std::string printed = to_promql(**expr);
  const Result<ExprPtr> again = parse_query(printed, dialect.version);
  require_ok(again, fmt::format("what is printed parses: {}", printed));
  require(is_same_tree(*expr, *again), "what is printed means the same", printed);
  require(to_promql(**again) == printed, "printing is canonical", printed);
  evaluate_on_small_store(*expr, dialect, (text.size() + dialect.version.major) % 2 == 0);
  return true;
}

bool reads_as(const Result<Millis>& read, Millis wanted) { return read.ok() && *read == wanted; }

bool check_times(std::string_view text) {
  const Result<Millis> duration = parse_api_duration(text);
  if (duration.ok() && *duration >= 0)
    require(reads_as(parse_duration(format_duration(*duration)), *duration), "a duration reads back");
  const Result<Millis> time = parse_api_time(text);
  if (time.ok()) {
    require(reads_as(parse_api_time(format_seconds(*time)), *time), "a time reads back as seconds");
    require(reads_as(parse_api_time(format_rfc3339(*time)), floor_to(*time, kSecond)), "a date reads back");
  }
  return duration.ok() || time.ok();
}

bool run(std::string_view text) {
  bool is_accepted = check_times(text);
  for (const Dialect& dialect : {kVersion2, kVersion3}) is_accepted |= check_query(text, dialect);
  return is_accepted;
}

std::vector<std::string> seeds() {
  std::vector<std::string> texts = raw_strings_in("tests/promql/parser_test.cc");
  std::istringstream lines(read_whole("tests/integration/queries.txt"));
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && line[0] != '#' && line[0] != '[') texts.push_back(line);
  }
  texts.insert(texts.end(), {"1y2w3d4h5m6s7ms", "1700000000.25", "2023-11-14T22:13:20.5+01:30",
                             "a @ 1728004800.5 offset -1m", "sum_over_time(a[5m:7s] @ end()) ^ -0x1f"});
  return texts;
}

}  // namespace

const FuzzTarget kPromqlTarget{"promql", false, run, seeds};

}  // namespace sketchcar::testing
