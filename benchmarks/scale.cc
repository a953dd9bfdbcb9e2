// How ingest, maintenance and queries hold up under size, churn and each other. See docs/contributing.md.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <future>
#include <string_view>

#include "benchmarks/scale_rig.h"

namespace sketchcar::benchmarks {
namespace {

using Scrapes = std::vector<std::vector<HttpRequest>>;

constexpr const char* kRatePanel = "sum by (pattern) (rate(load[5m]))";
constexpr double kChurn = 0.01;
/// A point this far behind the newest sample is past the allowed lateness, and so in its table.
constexpr Millis kTabulatedLag = kMinute + kPanelStep;

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

Scrapes prepare(Pods& pods, Millis first, Millis last, Millis interval) {
  Scrapes scrapes;
  for (Millis time = first; time <= last; time += interval) scrapes.push_back(pods.scrape(time));
  return scrapes;
}

/// CPU seconds, without those that making the requests took.
struct FeedCost {
  double ingest = 0;
  double maintenance = 0;
};

void feed(Rig& rig, Pods& pods, Millis time, FeedCost& cost) {
  const std::vector<HttpRequest> requests = pods.scrape(time);
  cost.ingest += time_of([&] { rig.write(requests); }).cpu;
  cost.maintenance += time_of([&] { rig.maintain(); }).cpu;
}

struct UnitCost {
  double ingest_ns = 0;  ///< For each sample, like the next.
  double maintenance_ns = 0;
  double query_ns = 0;  ///< For each active series, like the next.
  double bytes = 0;
};

UnitCost unit_cost(std::size_t series) {
  constexpr Millis kScrapes = 16;
  constexpr Millis kLast = kFirstScrape + (kScrapes - 1) * kMinute;
  Pods pods(series, Pods::Kind::kCounter, kChurn);
  const double heap_before = heap_bytes();
  Rig rig(pods, kMinute, kHour, {kRatePanel});
  FeedCost cost;
  for (Millis time = kFirstScrape; time <= kLast; time += kMinute) feed(rig, pods, time, cost);
  const double bytes = heap_bytes() - heap_before;
  const double query = time_of([&] { rig.ask(kRatePanel, kLast, 5 * kMinute); }).cpu;
  rig.check_sums(pods, kLast);
  const auto count = static_cast<double>(series);
  return {1e9 * cost.ingest / count / kScrapes, 1e9 * cost.maintenance / count / kScrapes,
          1e9 * query / count, bytes / count};
}

void million() {
  const UnitCost small = unit_cost(100'000);
  const UnitCost large = unit_cost(1'000'000);
  fmt::print("{:44}{:>10}{:>10}{:>7}\n", "Active series", "100,000", "1,000,000", "Ratio");
  const auto print = [&](std::string_view title, double UnitCost::* figure) {
    fmt::print("{:44}{:10.0f}{:10.0f}{:7.2f}\n", title, small.*figure, large.*figure,
               large.*figure / small.*figure);
  };
  print("Ingest, CPU ns a sample", &UnitCost::ingest_ns);
  print("Maintenance, CPU ns a sample", &UnitCost::maintenance_ns);
  print("Panel at the open edge, CPU ns a series", &UnitCost::query_ns);
  print("Heap, bytes a series", &UnitCost::bytes);
}

void churn() {
  constexpr Millis kStretch = 2 * kHour;
  Pods pods(20'000, Pods::Kind::kCounter, kChurn);
  const double heap_before = heap_bytes();
  Rig rig(pods, kMinute, kHour, {kRatePanel});
  for (Millis start = kFirstScrape; start < kFirstScrape + 6 * kStretch; start += kStretch) {
    FeedCost cost;
    double peak = 0;
    for (Millis time = start; time < start + kStretch; time += kMinute) {
      feed(rig, pods, time, cost);
      peak = std::max(peak, heap_bytes() - heap_before);
    }
    rig.check_sums(pods, start + kStretch - kMinute);
    fmt::print("To hour {:2}: peak heap {:5.1f} MB, {} series held, {:.2f} s of CPU\n",
               (start + kStretch - kFirstScrape) / kHour, peak / 1e6, rig.status().series,
               cost.ingest + cost.maintenance);
  }
}

/// The wall times of each query, asked in turn for as long as `goes_on` says.
std::vector<std::vector<double>> latencies(const Rig& rig, const std::vector<std::string>& queries,
                                           Millis end, const std::function<bool()>& goes_on) {
  std::vector<std::vector<double>> millis(queries.size());
  while (goes_on()) {
    for (std::size_t i = 0; i < queries.size(); ++i) {
      millis[i].push_back(1e3 * time_of([&] { rig.ask(queries[i], end, kHour); }).wall);
    }
  }
  return millis;
}

void contention() {
  constexpr Millis kWarmEnd = kFirstScrape + 70 * kMinute;
  constexpr Millis kLast = kWarmEnd + 3 * kHour;
  const std::vector<std::string> queries = {kRatePanel, R"(max(rate(load{queue="queue-07"}[2m])))"};
  Pods pods(20'000, Pods::Kind::kCounter);
  Rig rig(pods, kPanelStep, 6 * kHour, {kRatePanel});
  FeedCost unused;
  for (Millis time = kFirstScrape; time <= kWarmEnd; time += kPanelStep) feed(rig, pods, time, unused);
  const Scrapes scrapes = prepare(pods, kWarmEnd + kPanelStep, kLast, kPanelStep);

  const auto idle =
      latencies(rig, queries, kWarmEnd - kTabulatedLag, [left = 1000]() mutable { return left-- > 0; });
  std::future<void> writer = std::async(std::launch::async, [&] {
    for (const std::vector<HttpRequest>& requests : scrapes) {
      rig.write(requests);
      rig.maintain();
    }
  });
  const auto busy = latencies(rig, queries, kWarmEnd - kTabulatedLag, [&] {
    return writer.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  });
  writer.get();
  rig.check_sums(pods, kLast);
  for (std::size_t i = 0; i < queries.size(); ++i) {
    const double alone = quantile_of(idle[i], 0.99);
    const double beside = quantile_of(busy[i], 0.99);
    fmt::print("{}\n  p99 {:.3f} ms idle, {:.3f} ms during ingest: {:.2f}x (medians {:.3f} and {:.3f} ms)\n",
               queries[i], alone, beside, beside / alone, quantile_of(idle[i], 0.5),
               quantile_of(busy[i], 0.5));
  }
}

/// Each thread has its own series, as a sender's shards do. Writing the `past`, which makes them, is not
/// timed.
Elapsed ingest_with(std::size_t threads, const Pods& pods, const Scrapes& past, const Scrapes& scrapes,
                    Millis last) {
  Rig rig(pods, kSecond, kHour, {kRatePanel});
  for (const std::vector<HttpRequest>& requests : past) rig.write(requests);
  const auto send_shard = [&](std::size_t shard) {
    for (const std::vector<HttpRequest>& requests : scrapes) {
      for (std::size_t i = shard; i < requests.size(); i += threads) rig.write(requests[i]);
    }
  };
  const Elapsed elapsed = time_of([&] {
    std::vector<std::future<void>> shards;
    shards.reserve(threads);
    for (std::size_t i = 0; i < threads; ++i) shards.push_back(std::async(std::launch::async, send_shard, i));
    for (std::future<void>& shard : shards) shard.get();
  });
  rig.check_sums(pods, last);
  return elapsed;
}

void threads() {
  constexpr Millis kPastEnd = kFirstScrape + 5 * kMinute;
  constexpr Millis kLast = kPastEnd + kMinute;
  Pods pods(100'000, Pods::Kind::kCounter);
  const Scrapes past = prepare(pods, kFirstScrape, kPastEnd, kMinute);
  const Scrapes scrapes = prepare(pods, kPastEnd + kSecond, kLast, kSecond);
  const auto samples = static_cast<double>(pods.series() * scrapes.size());
  double one_thread = 0;
  for (const std::size_t count : {1U, 2U}) {
    Elapsed best = ingest_with(count, pods, past, scrapes, kLast);
    for (int retry = 0; retry < 2; ++retry) {
      if (const Elapsed next = ingest_with(count, pods, past, scrapes, kLast); next.wall < best.wall)
        best = next;
    }
    if (count == 1) one_thread = best.wall;
    fmt::print("{} thread(s): {:.1f} million samples a second ({:.2f}x), {:.0f} CPU ns a sample\n", count,
               samples / best.wall / 1e6, one_thread / best.wall, 1e9 * best.cpu / samples);
  }
}

constexpr double kQuantiles[] = {0.5, 0.9, 0.95, 0.99};

std::string quantile_panel(double quantile) {
  return fmt::format("quantile by (pattern) ({}, load)", quantile);
}

struct Refreshes {
  std::vector<double> cpu_ms;
  std::vector<double> wall_ms;
  double bound = 0;

  void time_each_panel(const Rig& rig, const Pods& pods, Millis end) {
    for (const double quantile : kQuantiles) {
      Answer answer;
      const Elapsed elapsed = time_of([&] { answer = rig.ask(quantile_panel(quantile), end, 10 * kMinute); });
      check_last_values(
          answer, [&](std::size_t pattern) { return quantile_of(pods.values_of(pattern, end), quantile); });
      cpu_ms.push_back(1e3 * elapsed.cpu);
      wall_ms.push_back(1e3 * elapsed.wall);
      bound = std::max(bound, answer.guarantee.relative);
    }
  }

  void print(std::string_view where) const {
    fmt::print(
        "Refresh, last point {}: median {:.2f} ms (CPU {:.2f}), slowest {:.2f} ms (CPU {:.2f}), bound "
        "{:.2f}%\n",
        where, quantile_of(wall_ms, 0.5), quantile_of(cpu_ms, 0.5), quantile_of(wall_ms, 1),
        quantile_of(cpu_ms, 1), 100 * bound);
  }
};

void gauges() {
  constexpr Millis kDenseFrom = kFirstScrape + 16 * kMinute;
  constexpr Millis kTimedFrom = kDenseFrom + kMinute;
  constexpr Millis kTimedSeconds = 90;
  std::vector<std::string> panels;
  for (const double quantile : kQuantiles) panels.push_back(quantile_panel(quantile));
  Pods pods(189'000, Pods::Kind::kGauge);
  Rig rig(pods, kSecond, kHour, panels);
  // Sparse scrapes give the panels a past at little cost.
  FeedCost cost;
  for (Millis time = kFirstScrape; time <= kTimedFrom; time += time < kDenseFrom ? kMinute : kSecond) {
    feed(rig, pods, time, cost);
  }
  cost = {};
  Refreshes tabulated;
  Refreshes at_front;
  Refreshes behind_front;
  for (Millis time = kTimedFrom + kSecond; time <= kTimedFrom + kTimedSeconds * kSecond; time += kSecond) {
    const std::vector<HttpRequest> requests = pods.scrape(time);
    cost.ingest += time_of([&] { rig.write(requests); }).cpu;
    // A panel's last point is a multiple of its step. Maintenance tabulates it once later scrapes have come.
    const Millis end = floor_to(time, kPanelStep);
    if (time == end) at_front.time_each_panel(rig, pods, end);
    if (time == end + kSecond) behind_front.time_each_panel(rig, pods, end);
    if (time == end + 5 * kSecond) tabulated.time_each_panel(rig, pods, end);
    cost.maintenance += time_of([&] { rig.maintain(); }).cpu;
  }
  fmt::print("Share of one core: {:.1f}% for ingest and {:.1f}% for maintenance, with {} table(s)\n",
             100 * cost.ingest / kTimedSeconds, 100 * cost.maintenance / kTimedSeconds, rig.status().tables);
  at_front.print("at the newest scrape");
  behind_front.print("one scrape back");
  tabulated.print("in a table");
}

struct Case {
  std::string_view name;
  void (*run)();
  std::string_view about;
};

constexpr Case kCases[] = {
    {"million", million, "a million active series with churn, against a tenth of that"},
    {"churn", churn, "memory over twelve hours in which 1% of the pods are replaced each minute"},
    {"contention", contention, "query latency during full-rate ingest, against idle"},
    {"threads", threads, "ingest with two threads, against one"},
    {"gauges", gauges, "189,000 gauges at a 1s scrape, with four quantile panels"},
};

int run(std::string_view wanted) {
  bool is_known = false;
  for (const Case& each : kCases) {
    if (wanted != each.name && wanted != "all") continue;
    is_known = true;
    fmt::print("== {}: {}\n", each.name, each.about);
    each.run();
  }
  if (is_known) return 0;
  fmt::print(stderr, "usage: sketchcar_scale_benchmark all|CASE\n");
  for (const Case& each : kCases) fmt::print(stderr, "  {:12}{}\n", each.name, each.about);
  return 2;
}

}  // namespace
}  // namespace sketchcar::benchmarks

int main(int argc, char** argv) {
  try {
    return sketchcar::benchmarks::run(argc == 2 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
