// Replays three edges into a hub for several values of epsilon, and prints bytes, errors and the hub's costs.
// docs/edges-accuracy.md describes the method. The optional argument is the scrape interval, such as 15s.

#include <cmath>
#include <ctime>
#include <list>

#include "benchmarks/gate_scrapes.h"
#include "optimizer/hub_planner.h"
#include "precompute/global/edge.h"
#include "promql/model/time_text.h"
#include "promql/parser/parser.h"

namespace sketchcar::benchmarks {
namespace {

constexpr Millis kBoundary = 20'000 * kDay;
constexpr Millis kCheck = 5 * kSecond;
constexpr AccuracyTarget kTarget{.relative = 0.1, .rank = 0.12, .delta = 0.01};
constexpr std::array kClusters{"c0", "c1", "c2"};
constexpr std::array kWindowed{"sum by (service) (sum_over_time(latency[{}]))",
                               "quantile_over_time(0.9, latency[{}])",
                               "max by (service) (max_over_time(latency[{}]))"};
constexpr std::array kStepped{"quantile by (service) (0.9, latency)",
                              "sum by (service) (rate(requests[1m]))"};

template <typename Value>
Value must(Result<Value> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

double cpu_microseconds() { return 1e6 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// A query over the open window so far.
Query so_far(std::string_view pattern, Millis now) {
  const std::string range = fmt::format("{}ms", now - floor_to(now - 1, kHour));
  return {.expr = must(parse_query(fmt::format(fmt::runtime(pattern), range))),
          .grid = {now, 1, 1},
          .target = kTarget};
}

HubPlan hub_plan() {
  Settings settings;
  const QueryOptions options{.target = kTarget, .step = kMinute, .window = kHour};
  for (const char* pattern : kWindowed)
    settings.queries.push_back({fmt::format(fmt::runtime(pattern), "1h"), options});
  for (const char* expr : kStepped) settings.queries.push_back({expr, options});
  return plan_hub(settings, {}).plan;
}

struct Errors {
  void add(const Matrix& answer, const Matrix& truth) {
    if (answer.rows() != truth.rows()) throw std::runtime_error("the hub gives other series");
    for (std::size_t row = 0; row < truth.rows(); ++row) {
      const double error = std::abs(answer.row(row).values[0] / truth.row(row).values[0] - 1);
      worst = std::max(worst, error);
      total += error;
      ++count;
    }
  }

  double worst = 0;
  double total = 0;
  double count = 0;
};

/// The edges and the hub for one value of epsilon.
class Trial {
 public:
  Trial(double epsilon, const Clock& clock)
      : epsilon_(epsilon),
        clock_(clock),
        hub_({.edges = {kClusters.begin(), kClusters.end()}, .clock = clock}) {
    hub_.set_plan(plan_);
    Plan own;
    add_streams(own, plan_, kHour, {});
    for (const char* id : kClusters) {
      Store& store = stores_.emplace_back(StoreOptions{.clock = clock}, own, Dialect());
      edges_.emplace_back(store, EdgeOptions{.id = id, .epsilon = epsilon, .clock = clock}).follow(plan_, {});
    }
  }

  void feed(std::span<const Scrapes> scrapes) {
    auto store = stores_.begin();
    for (const Scrapes& one : scrapes) {
      one.write_to(*store);
      (store++)->maintain();
    }
    for (Edge& edge : edges_) {
      while (const std::string* frame = edge.next_frame()) edge.take_reply(receive(*frame));
    }
  }

  void judge(std::size_t index, const Query& query, const Matrix& truth) {
    errors_.at(index).add(must(hub_.evaluate(query)).matrix, truth);
  }

  void print(double raw_bytes) const {
    fmt::print(
        "epsilon {}: {:.0f} bytes, {:.1f} times fewer; a frame has {:.0f} bytes and costs the hub {:.0f} "
        "us\n",
        epsilon_, bytes_, raw_bytes / bytes_, bytes_ / frames_, receiving_us_ / frames_);
    for (std::size_t index = 0; index < kWindowed.size(); ++index) {
      const Errors& errors = errors_.at(index);
      fmt::print("  worst {:.2f}%, mean {:.2f}%: {}\n", 100 * errors.worst, 100 * errors.total / errors.count,
                 kWindowed.at(index));
    }
  }

  /// Loads the first edge's state into another hub, under `count` names.
  void print_sizing(std::size_t count) {
    std::vector<Frame> frames;
    const auto keep = [&frames](std::string_view bytes) {
      frames.push_back(must(Frame::decode(bytes)));
      return Status();
    };
    if (!hub_.checkpoint(keep, [] { return Status(); }).ok()) throw std::runtime_error("no checkpoint");
    HubOptions options{.clock = clock_};
    while (options.edges.size() < count) options.edges.push_back(std::to_string(options.edges.size()));
    Hub large(options);
    large.set_plan(plan_);
    Batch batch = must(Batch::decode(frames[0].payload, options.max_batch_bytes));
    for (const std::string& id : options.edges) {
      // A hub declines to add up edges that have the same origins.
      for (BatchSection& section : batch.sections) {
        for (std::uint64_t& origin : section.origins) ++origin;
        for (Roster& roster : section.earlier) {
          for (std::uint64_t& origin : roster.origins) ++origin;
        }
      }
      frames[0].edge_id = id;
      frames[0].payload = batch.encode();
      large.receive(frames[0].encode(), Hub::Route::kOwnLog);
    }
    const std::size_t bytes = large.edge_statuses()[0].memory_bytes;
    const std::size_t cells = cells_in(batch);
    const double began = cpu_microseconds();
    must(large.evaluate(so_far(kWindowed[0], large.edge_statuses()[0].front.value_or(0))));
    fmt::print(
        "an edge takes {} bytes at the hub for {} cells, {} each; the sum over {} edges takes {:.0f} us\n",
        bytes, cells, bytes / std::max<std::size_t>(1, cells), count, cpu_microseconds() - began);
  }

 private:
  static std::size_t cells_in(const Batch& batch) {
    std::size_t cells = 0;
    const auto count = [&cells](std::size_t, std::string_view) {
      ++cells;
      return Status();
    };
    for (const BatchSection& section : batch.sections) {
      for (const Block& block : section.blocks) {
        if (!for_each_cell(block.cells, count).ok()) throw std::runtime_error("a damaged checkpoint");
      }
    }
    return cells;
  }

  FrameReply receive(std::string_view frame) {
    const double began = cpu_microseconds();
    FrameReply reply = hub_.receive(frame, Hub::Route::kDirect);
    receiving_us_ += cpu_microseconds() - began;
    if (reply.outcome != FrameReply::Outcome::kApplied) throw std::runtime_error(reply.message);
    bytes_ += static_cast<double>(frame.size());
    ++frames_;
    return reply;
  }

  const HubPlan plan_ = hub_plan();
  double epsilon_;
  Clock clock_;
  Hub hub_;
  std::list<Store> stores_;
  std::list<Edge> edges_;
  double bytes_ = 0;
  double frames_ = 0;
  double receiving_us_ = 0;
  std::array<Errors, kWindowed.size()> errors_;
};

void replay(Millis scrape_interval) {
  Millis now = kBoundary - 10 * kMinute;
  const Clock clock = [&now] { return now; };
  Store everything({.clock = clock}, {.metrics = {{"latency", kDay}}}, {});
  std::vector<Scrapes> scrapes;
  scrapes.reserve(kClusters.size());
  for (const char* cluster : kClusters)
    scrapes.emplace_back(cluster, scrape_interval, kBoundary + 28 * kMinute);
  std::list<Trial> trials;
  for (const double epsilon : {0.0, 0.01, 0.05, 0.1}) trials.emplace_back(epsilon, clock);

  std::size_t raw_bytes = 0;
  while (now < kBoundary + 95 * kMinute) {
    now += kCheck;
    for (Scrapes& one : scrapes) {
      one.advance({now - kCheck + 1, now});
      one.write_to(everything);
      raw_bytes += one.remote_write_bytes();
    }
    for (Trial& trial : trials) trial.feed(scrapes);
    for (std::size_t index = 0; now > kBoundary && index < kWindowed.size(); ++index) {
      const Query query = so_far(kWindowed.at(index), now);
      const Answer truth = must(evaluate(query, *everything.source({}), nullptr));
      for (Trial& trial : trials) trial.judge(index, query, truth.matrix);
    }
  }
  fmt::print("remote write: {} bytes\n", raw_bytes);
  for (const Trial& trial : trials) trial.print(static_cast<double>(raw_bytes));
  trials.back().print_sizing(1000);
}

}  // namespace
}  // namespace sketchcar::benchmarks

int main(int count, char** arguments) try {
  using sketchcar::benchmarks::must;
  sketchcar::benchmarks::replay(
      std::max<sketchcar::Millis>(1, must(sketchcar::parse_duration(count > 1 ? arguments[1] : "1s"))));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
