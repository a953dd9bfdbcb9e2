#include "benchmarks/scale_rig.h"

#include <snappy.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "optimizer/planner.h"
#include "promql/eval/answer_json.h"
#include "promql/parser/parser.h"

namespace sketchcar::benchmarks {
namespace {

constexpr std::size_t kSeriesPerPod = 100;
constexpr std::size_t kPodsPerRequest = 20;
// A series ends with its sample: the value, a tag, and the time as a varint.
constexpr std::size_t kTimeBytes = 6;
constexpr std::size_t kValueFromEnd = sizeof(double) + 1 + kTimeBytes;

template <typename T>
T or_throw(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

std::uint64_t scramble(std::uint64_t bits) {
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  return bits >> 24;
}

HttpRequest request_of(const std::string& message) {
  HttpRequest request{
      .headers = {{"Content-Type", "application/x-protobuf"}, {"Content-Encoding", "snappy"}}};
  snappy::Compress(message.data(), message.size(), &request.body);
  request.body.shrink_to_fit();
  return request;
}

/// What profiling would find.
class PodProfiles final : public Profiles {
 public:
  PodProfiles(std::size_t series, Millis interval)
      : series_(static_cast<double>(series)), interval_(interval) {}

  MetricProfile metric(const std::string& /*name*/) override {
    return {.series = series_, .scrape_interval = interval_};
  }
  ResultProfile size(const ExprPtr& expr) override {
    return {.groups = expr->as<Aggregate>() != nullptr ? static_cast<double>(kPatterns) : series_};
  }
  ResultProfile values(const ExprPtr& expr) override { return size(expr); }

 private:
  double series_;
  Millis interval_;
};

Plan plan_for(PodProfiles profiles, Millis retention, const std::vector<std::string>& queries) {
  Settings settings;
  settings.storage.retention = retention;
  settings.storage.memory_limit_bytes = 8192 * kMebibyte;
  for (const std::string& query : queries) settings.queries.push_back({.expr = query});
  Plan plan = optimize(settings, Dialect{}, profiles).plan;
  for (const PlannedQuery& query : plan.queries) {
    if (query.why_forwarded) throw std::runtime_error(query.text + ": " + query.why_forwarded->message);
  }
  return plan;
}

}  // namespace

Elapsed time_of(const std::function<void()>& work) {
  const auto began = std::chrono::steady_clock::now();
  const std::clock_t cpu_before = std::clock();
  work();
  return {.cpu = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC,
          .wall = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count()};
}

double quantile_of(std::vector<double> values, double quantile) {
  if (values.empty()) throw std::runtime_error("nothing was measured");
  std::sort(values.begin(), values.end());
  const double rank = quantile * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], rank - std::floor(rank));
}

Pods::Pods(std::size_t series, Kind kind, double churn) : series_(series), kind_(kind) {
  while (pods_.size() < series / kSeriesPerPod) pods_.push_back(next_pod());
  replaced_per_scrape_ = static_cast<std::size_t>(churn * static_cast<double>(pods_.size()));
}

Pods::Pod Pods::next_pod() {
  Pod pod{.serial = serials_++};
  protozero::pbf_writer request(pod.encoded);
  for (std::size_t index = 0; index < kSeriesPerPod; ++index) {
    const std::pair<std::string, std::string> labels[] = {
        {"__name__", "load"},
        {"job", "fleet"},
        {"pattern", std::to_string((pod.serial + index) % kPatterns)},
        {"pod", fmt::format("worker-{:08}", pod.serial)},
        {"queue", fmt::format("queue-{:02}", index)}};
    protozero::pbf_writer series(request, 1);
    for (const auto& [name, text] : labels) {
      protozero::pbf_writer label(series, 1);
      label.add_string(1, name);
      label.add_string(2, text);
    }
    protozero::pbf_writer sample(series, 2);
    sample.add_double(1, 0);
    sample.add_int64(2, kFirstScrape);
  }
  return pod;
}

double Pods::value(const Pod& pod, std::size_t index, Millis time) const {
  const auto second = static_cast<std::uint64_t>((time - kFirstScrape) / kSecond);
  const std::uint64_t noise = scramble((pod.serial * kSeriesPerPod + index) << 24 | second);
  if (kind_ == Kind::kCounter) return static_cast<double>(20 * second + noise % 20);
  // Three decimals, skewed, and spread over five decades.
  return static_cast<double>(1000 + (noise & 0x3fff) * (noise >> 14 & 0x1fff)) / 1000;
}

void Pods::stamp(Pod& pod, Millis time, bool is_stale) const {
  std::string varint;
  protozero::add_varint_to_buffer(&varint, static_cast<std::uint64_t>(time));
  const std::size_t length = pod.encoded.size() / kSeriesPerPod;
  for (std::size_t index = 0; index < kSeriesPerPod; ++index) {
    char* const end = pod.encoded.data() + (index + 1) * length;
    const double number = is_stale ? stale_marker() : value(pod, index, time);
    std::memcpy(end - kValueFromEnd, &number, sizeof number);
    std::copy_n(varint.begin(), kTimeBytes, end - kTimeBytes);
  }
}

std::vector<HttpRequest> Pods::scrape(Millis time) {
  std::vector<HttpRequest> requests;
  for (std::size_t i = 0; i < replaced_per_scrape_; ++i) {
    Pod& oldest = pods_[serials_ % pods_.size()];
    stamp(oldest, time, true);
    requests.push_back(request_of(oldest.encoded));
    oldest = next_pod();
  }
  std::string message;
  for (std::size_t first = 0; first < pods_.size(); first += kPodsPerRequest) {
    message.clear();
    for (std::size_t i = first; i < std::min(first + kPodsPerRequest, pods_.size()); ++i) {
      stamp(pods_[i], time, false);
      message += pods_[i].encoded;
    }
    requests.push_back(request_of(message));
  }
  return requests;
}

std::vector<double> Pods::values_of(std::size_t pattern, Millis time) const {
  std::vector<double> values;
  for (const Pod& pod : pods_) {
    for (std::size_t index = 0; index < kSeriesPerPod; ++index) {
      if ((pod.serial + index) % kPatterns == pattern) values.push_back(value(pod, index, time));
    }
  }
  return values;
}

Rig::Rig(const Pods& pods, Millis interval, Millis retention, const std::vector<std::string>& queries)
    : store_({.retention = retention}, plan_for({pods.series(), interval}, retention, queries), Dialect{}),
      receiver_(LimitSettings{}, [this](const WriteBatch& batch) {
        WriteOutcome outcome = store_.write(batch);
        if (outcome.accepted != batch.samples.size()) outcome.first_invalid = "a sample was dropped";
        return outcome;
      }) {}

void Rig::write(const HttpRequest& request) {
  if (const HttpResponse response = receiver_.receive(request); response.status != 204) {
    throw std::runtime_error(response.body);
  }
}

void Rig::write(const std::vector<HttpRequest>& requests) {
  for (const HttpRequest& request : requests) write(request);
}

void Rig::maintain() {
  while (store_.maintain() || store_.compact()) {
  }
  if (heap_.is_due()) heap_.trim(store_.status().series);
}

Answer Rig::ask(const std::string& query, Millis end, Millis span) const {
  const ExprPtr expr = or_throw(parse_query(query));
  const Query asked{.expr = expr,
                    .grid = {end - span, kPanelStep, static_cast<std::size_t>(span / kPanelStep) + 1},
                    .target = store_.target_for(*expr)};
  Answer answer = or_throw(evaluate(asked, *store_.source(asked.dialect), nullptr));
  if (to_json(answer).empty() || answer.matrix.rows() == 0) throw std::runtime_error(query + " gave nothing");
  return answer;
}

void Rig::check_sums(const Pods& pods, Millis time) const {
  check_last_values(ask("sum by (pattern) (load)", time, 0), [&](std::size_t pattern) {
    const std::vector<double> values = pods.values_of(pattern, time);
    return std::accumulate(values.begin(), values.end(), 0.0);
  });
}

void check_last_values(const Answer& answer, const std::function<double(std::size_t pattern)>& truth) {
  if (answer.matrix.rows() != kPatterns) throw std::runtime_error("an answer lacks a pattern");
  for (std::size_t pattern = 0; pattern < kPatterns; ++pattern) {  // A range query sorts its rows.
    const double given = answer.matrix.row(pattern).values.back();
    const double wanted = truth(pattern);
    const bool is_close = std::abs(given - wanted) <= (answer.guarantee.relative + 1e-9) * wanted;
    if (!is_close) throw std::runtime_error(fmt::format("pattern {} is {}, not {}", pattern, given, wanted));
  }
}

}  // namespace sketchcar::benchmarks
