#include "tests/precompute/store_rig.h"

#include <cmath>
#include <random>

#include "promql/parser/parser.h"
#include "tests/promql/same_value.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kScrape = 15 * kSecond;

StoreOptions with_clock(StoreOptions options, const std::atomic<Millis>& now) {
  options.clock = [&now] { return now.load(); };
  return options;
}

void add_target(Dataset& data, std::mt19937_64& dice, int pod, Millis length) {
  const std::string service = fmt::format("s{}", pod % 3);
  const std::string name = fmt::format("p{}", pod);
  const auto series = [&](std::string_view metric) -> std::vector<Sample>& {
    return data[Labels{{kNameLabel, metric}, {"service", service}, {"pod", name}}];
  };
  const Millis offset = pod % 4 == 0 ? 0 : static_cast<Millis>(dice() % kScrape);
  const Millis event = length / 4 + static_cast<Millis>(dice() % static_cast<std::uint64_t>(length / 2));
  const int fate = pod % 5;
  std::lognormal_distribution<double> noise(3, 0.5);
  double total = 0;
  for (Millis at = offset; at < length; at += kScrape) {
    const bool is_event = at <= event && event < at + kScrape;
    total = (fate == 1 && is_event ? 0 : total) + std::floor(noise(dice));
    if (fate == 2 && at > event && at < event + 8 * kMinute) continue;
    if (fate == 3 && at < event) continue;
    const bool ends = fate == 4 && is_event;
    if (!ends && dice() % 100 == 0) continue;
    series("requests").push_back({kEpoch + at, ends ? stale_marker() : total});
    series("level").push_back({kEpoch + at, ends ? stale_marker() : noise(dice)});
    series("drift").push_back({kEpoch + at, ends ? stale_marker() : noise(dice) - 20});
    if (ends) return;
  }
}

std::span<const Sample> within(const std::vector<Sample>& samples, TimeRange range) {
  const auto first = std::ranges::lower_bound(samples, range.first, {}, &Sample::time);
  return {first, std::ranges::upper_bound(first, samples.end(), range.last, {}, &Sample::time)};
}

Millis oldest_time(const Dataset& data) {
  Millis oldest = kEpoch;
  for (const auto& [labels, samples] : data) {
    if (!samples.empty()) oldest = std::min(oldest, samples.front().time);
  }
  return oldest;
}

class DatasetSource final : public Source {
 public:
  explicit DatasetSource(const Dataset& data) : data_(data) {}

  TimeSet readable(const SeriesRead& /*request*/) override { return TimeSet(kAllTime); }

  Result<Doubt> read(const SeriesRead& request, Precision /*precision*/, RowSink& sink) override {
    for (const auto& [labels, samples] : data_) {
      if (!request.selector.matches(labels)) continue;
      SampleBuffer kept;
      for (const Sample sample : within(samples, request.windows.span())) {
        if (request.function.reads_stale_markers || !is_stale(sample.value)) kept.push_back(sample);
      }
      std::vector<double> values(request.windows.ends.count, absent_value());
      request.function.over_samples(kept.span(), request.windows, values);
      if (!std::ranges::all_of(values, is_absent)) sink.accept(labels, {values});
    }
    return Doubt{};
  }

  TimeSet tabulated(const Expr& /*expr*/, const Grid& /*grid*/, Precision /*precision*/) override {
    return {};
  }
  Result<Matrix> read_table(const Expr& /*expr*/, const Grid& /*grid*/, Precision /*precision*/) override {
    return Error{ErrorCode::kNotCovered, "a dataset has no tables"};
  }
  Error explain_gap(const SeriesRead& /*request*/) override {
    return {ErrorCode::kNotCovered, "a dataset has no gaps"};
  }

 private:
  const Dataset& data_;
};

bool is_within(double relative, double wanted, double value) {
  // Any share of an infinity would admit every value.
  if (!std::isfinite(wanted)) return same_value(wanted, value);
  return std::abs(value - wanted) <= (relative + 1e-9) * std::abs(wanted) + 1e-12;
}

}  // namespace

Dataset rough_dataset(std::uint64_t seed, Millis length) {
  std::mt19937_64 dice(seed);
  Dataset data;
  for (int pod = 0; pod < 12; ++pod) add_target(data, dice, pod, length);
  return data;
}

SampleBuffer buffer_of(const std::vector<Sample>& samples, TimeRange range) {
  SampleBuffer buffer;
  for (const Sample& sample : within(samples, range)) buffer.push_back(sample);
  return buffer;
}

ExprPtr parsed(std::string_view text) {
  const Result<ExprPtr> expr = parse_query(text);
  if (!expr.ok()) throw std::invalid_argument(expr.error().message);
  return *expr;
}

StoreRig::StoreRig(const Plan& plan, const Dialect& plan_dialect, StoreOptions options)
    : dialect(plan_dialect), store(with_clock(std::move(options), now), plan, plan_dialect) {}

WriteOutcome StoreRig::write(const Dataset& data, TimeRange range) {
  WriteBatch batch;
  std::map<std::uint64_t, Labels> labels_by_hash;
  for (const auto& [labels, samples] : data) {
    const auto first = static_cast<std::uint32_t>(batch.samples.size());
    for (const Sample& sample : samples) {
      if (range.contains(sample.time)) batch.samples.push_back(sample);
    }
    const auto count = static_cast<std::uint32_t>(batch.samples.size() - first);
    if (count > 0) batch.entries.push_back({{labels.hash(), 0}, labels.metric_name(), "", first, count});
    labels_by_hash[labels.hash()] = labels;
  }
  batch.labels_of = [&](const WriteBatch::Entry& entry) -> Result<Labels> {
    return labels_by_hash.at(entry.key.low);
  };
  return store.write(batch);
}

void StoreRig::stream(const Dataset& data, TimeRange range) {
  for (Millis at = range.first; at <= range.last; at += kScrape) {
    now = std::max(now.load(), at + kScrape);
    write(data, {at, std::min(range.last, at + kScrape - 1)});
    store.maintain();
  }
}

void StoreRig::settle(const Dataset* upstream, const std::function<void()>& each_round) {
  if (upstream != nullptr) store.note_oldest_upstream(oldest_time(*upstream));
  for (int round = 0; round < 1000; ++round) {
    each_round();
    store.maintain();
    const bool has_repaired = upstream != nullptr && repair(*upstream);
    if (!store.compact() && !has_repaired && store.status().is_settled) return;
  }
  std::string missing;
  for (const MetricStatus& metric : store.metric_statuses()) {
    for (const TimeRange range : metric.missing.ranges())
      missing += fmt::format("; {} lacks {} to {}", metric.name, range.first - kEpoch, range.last - kEpoch);
  }
  FAIL() << "the store never settles, with " << store.disk_bytes() << " bytes on disk" << missing;
}

std::optional<Repair> StoreRig::repair(const Dataset& upstream, const RepairLimits& limits) {
  std::optional<Repair> claimed =
      store.begin_repair({std::min(limits.length, longest_repair_), limits.metrics, limits.samples});
  if (!claimed) return claimed;
  Status filled;
  for (const auto& [labels, samples] : upstream) {
    const std::string name(labels.metric_name());
    if (within(samples, claimed->range).empty() || !filled.ok()) continue;
    if (claimed->metrics.empty()) store.fill_names({name});
    if (std::ranges::count(claimed->metrics, name) > 0)
      filled = store.fill(labels, buffer_of(samples, claimed->range).span());
  }
  const Status finished = store.finish_repair(filled.ok());
  for (const Status& status : {filled, finished}) {
    EXPECT_TRUE(status.ok() || status.error().code == ErrorCode::kTooLarge) << status.error().message;
  }
  longest_repair_ = filled.ok() && finished.ok() ? kEndOfTime : claimed->range.length() / 2;
  return claimed;
}

Status StoreRig::checkpoint(std::string_view origin, std::int64_t log_segment) {
  return manifest.checkpoint(origin, [log_segment] { return Result<std::int64_t>(log_segment); });
}

MetricStatus StoreRig::status_of(std::string_view metric) const {
  for (const MetricStatus& status : store.metric_statuses()) {
    if (status.name == metric) return status;
  }
  throw std::invalid_argument(fmt::format("the store has not heard of {}", metric));
}

Result<Answer> StoreRig::ask(std::string_view text, const Grid& grid, double target) {
  const Query query{.expr = parsed(text), .grid = grid, .dialect = dialect, .target = {.relative = target}};
  return evaluate(query, *store.source(dialect), nullptr);
}

Plan samples_only_plan() {
  Plan plan;
  for (const char* name : {"requests", "level", "drift"}) plan.metrics.push_back({name, 30 * kDay});
  return plan;
}

Answer truth(const Dataset& data, std::string_view text, const Grid& grid, const Dialect& dialect) {
  DatasetSource source(data);
  Result<Answer> answer = evaluate({.expr = parsed(text), .grid = grid, .dialect = dialect}, source, nullptr);
  if (!answer.ok()) throw std::invalid_argument(answer.error().message);
  return *std::move(answer);
}

::testing::AssertionResult keeps_its_word(const Result<Answer>& answer, const Answer& expected) {
  if (!answer.ok()) return ::testing::AssertionFailure() << answer.error().message;
  const Matrix& got = answer->matrix;
  if (got.rows() != expected.matrix.rows()) {
    return ::testing::AssertionFailure() << got.rows() << " series for " << expected.matrix.rows();
  }
  if (got.rows() > 0 && got.steps() != expected.matrix.steps()) {
    return ::testing::AssertionFailure() << got.steps() << " steps for " << expected.matrix.steps();
  }
  for (std::size_t row = 0; row < got.rows(); ++row) {
    if (got.labels(row) != expected.matrix.labels(row)) {
      return ::testing::AssertionFailure() << "unexpected series " << got.labels(row).to_string();
    }
    for (std::size_t step = 0; step < got.steps(); ++step) {
      const double value = got.row(row).values[step];
      const double wanted = expected.matrix.row(row).values[step];
      if (is_within(answer->guarantee.relative, wanted, value)) continue;
      return ::testing::AssertionFailure()
             << got.labels(row).to_string() << " at step " << step << ": " << value << " for " << wanted;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace sketchcar::testing
