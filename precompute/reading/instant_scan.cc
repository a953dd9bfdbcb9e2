#include "precompute/reading/instant_scan.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <ranges>

#include "precompute/series/prefetch_run.h"
#include "precompute/threads/worker_pool.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostSteps = 8;
constexpr std::size_t kMostCells = 4'000'000;
constexpr std::size_t kSeriesPerClaim = 1024;
constexpr std::size_t kWorthSharing = 16 * kSeriesPerClaim;
constexpr std::size_t kLookAhead = 24;

/// How far into a series a read had to go.
enum class Depth { kNewest, kHead, kChunks };

/// Requires a sample that is no later than the window's end. A stale marker has the bits of an absent value.
double value_in(TimeRange window, Sample latest) {
  return latest.time >= window.first ? latest.value : absent_value();
}

/// Fills `out`, unless that needs chunks.
Depth read_recent(const Series& series, std::span<const TimeRange> windows, double* out) {
  const std::lock_guard lock(series.lock);
  const SampleLog& log = series.samples;
  if (const auto newest = log.newest_sample(); newest && newest->time <= windows.front().last) {
    for (const TimeRange window : windows) *out++ = value_in(window, *newest);
    return Depth::kNewest;
  }
  if (log.newest() < windows.front().first) {
    std::fill_n(out, windows.size(), absent_value());
    return Depth::kNewest;
  }
  const std::span<const Sample> head = log.head();
  std::size_t end = head.size();
  for (std::size_t step = windows.size(); step-- > 0;) {
    while (end > 0 && head[end - 1].time > windows[step].last) --end;
    if (end == 0) return Depth::kChunks;
    out[step] = value_in(windows[step], head[end - 1]);
  }
  return Depth::kHead;
}

class Scan {
 public:
  Scan(const RowJob& job, const Windows& windows) : job_(job), rows_(job.series.size() * job.steps) {
    for (std::size_t step = 0; step < job.steps; ++step) windows_.push_back(windows.at(step));
  }

  std::vector<double> run() {
    {
      std::optional<Helpers> helpers;
      if (job_.may_use_helpers && job_.series.size() >= kWorthSharing)
        helpers.emplace([this] { work(/*is_caller=*/false); });
      work(/*is_caller=*/true);
    }
    return std::move(rows_);
  }

 private:
  void work(bool is_caller) {
    const std::unique_ptr<RowReader> reader = job_.make_reader();
    const std::span<Series* const> all = job_.series;
    std::vector<std::size_t> missed;
    std::size_t heads_wanted = 0;  // For how many more series.
    for (std::size_t from = claimed_.fetch_add(kSeriesPerClaim); from < all.size();
         from = claimed_.fetch_add(kSeriesPerClaim)) {
      missed.clear();
      for (std::size_t i = from; i < std::min(from + kSeriesPerClaim, all.size()); ++i) {
        if (i + 2 * kLookAhead < all.size()) all[i + 2 * kLookAhead]->prefetch_start();
        if (heads_wanted > 0 && i + kLookAhead < all.size()) all[i + kLookAhead]->samples.prefetch_newest();
        const Depth depth = read_recent(*all[i], windows_, &rows_[i * job_.steps]);
        // Neighbours are scraped together, so what one needs the next will.
        heads_wanted = depth != Depth::kNewest ? kLookAhead : heads_wanted - (heads_wanted > 0 ? 1 : 0);
        if (depth == Depth::kChunks) missed.push_back(i);
      }
      read_in_full(missed, *reader);
      if (is_caller && job_.is_called_off()) claimed_ = all.size();
    }
  }

  void read_in_full(std::span<const std::size_t> indices, RowReader& reader) {
    EstimateRow row(job_.steps);
    for (std::size_t at = 0; at < indices.size(); at += kSeriesPerRun) {
      const auto run = indices.subspan(at, std::min(kSeriesPerRun, indices.size() - at));
      prefetch_run(std::views::transform(run, [this](std::size_t i) { return job_.series[i]; }),
                   [&reader](const Series& series) { reader.prefetch(series); });
      for (const std::size_t i : run) {
        row.restart();
        reader.read(*job_.series[i], row);
        std::ranges::copy(row.values(), &rows_[i * job_.steps]);
      }
    }
  }

  const RowJob& job_;
  std::vector<TimeRange> windows_;
  std::vector<double> rows_;
  std::atomic<std::size_t> claimed_{0};
};

}  // namespace

bool can_scan_instants(const SeriesRead& request, std::size_t series) {
  const std::size_t steps = request.windows.ends.count;
  const std::size_t most_cells =
      request.allowance != nullptr ? std::min(kMostCells, request.allowance->max_points()) : kMostCells;
  return &request.function == &instant_value() && steps <= kMostSteps && series * steps <= most_cells;
}

std::vector<double> scan_instants(const RowJob& job, const Windows& windows) {
  return Scan(job, windows).run();
}

}  // namespace sketchcar
