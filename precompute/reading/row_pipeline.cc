#include "precompute/reading/row_pipeline.h"

#include <absl/cleanup/cleanup.h>

#include <condition_variable>
#include <mutex>

#include "precompute/threads/brief_wait.h"
#include "precompute/threads/worker_pool.h"

namespace sketchcar {
namespace {

/// Where each block of rows starts, and then where the last ends. A block stays in a core's own cache, and
/// seldom parts series that share their times.
std::vector<std::size_t> block_starts(const RowJob& job) {
  constexpr std::size_t kCellsPerBlock = 16 * 1024;
  constexpr std::size_t kMostSeries = 64;
  const std::size_t size = job.selection.size();
  const std::size_t most = std::clamp<std::size_t>(kCellsPerBlock / job.steps, 1, kMostSeries);
  const std::size_t least = std::clamp<std::size_t>(size / 12, 1, (most + 1) / 2);
  std::vector<std::size_t> starts{0};
  for (std::size_t series = 1; series < size; ++series) {
    const std::size_t rows = series - starts.back();
    if (rows == most || (rows >= least && !job.selection.may_share_times(series))) starts.push_back(series);
  }
  starts.push_back(size);
  return starts;
}

struct RowBlock {
  void fill(const RowJob& job, RowReader& reader, std::size_t from, std::size_t to) {
    first = from;
    count = to - from;
    rows.reserve(count);
    while (rows.size() < count) rows.emplace_back(job.steps);
    read = reader.read(first, std::span(rows).first(count));
  }

  void give(const RowJob& job, RowSink& sink, GroupSink* groups) const {
    for (std::size_t i = 0; i < read; ++i) {
      if (rows[i].empty()) continue;
      groups != nullptr ? groups->accept_in(*job.groups[first + i], rows[i].row())
                        : sink.accept(job.selection.labels(first + i), rows[i].row());
    }
  }

  std::size_t first = 0;
  std::size_t count = 0;
  std::vector<EstimateRow> rows;
  std::size_t read = 0;  // Less than `count` where one failed.
  bool is_ready = false;
};

/// The system lets a thread run for milliseconds, so behind twenty heavy reads a write or a small query would
/// wait for many times its own length.
void give_way() {
  constexpr std::chrono::microseconds kTurn(300);
  thread_local std::chrono::steady_clock::time_point since;
  if (std::chrono::steady_clock::now() < since + kTurn) return;
  std::this_thread::yield();
  since = std::chrono::steady_clock::now();
}

class Pipeline {
 public:
  explicit Pipeline(const RowJob& job)
      : job_(job),
        starts_(block_starts(job)),
        blocks_(starts_.size() - 1),
        ring_(job.may_use_helpers ? 4 * (Helpers::most() + 1) : 1) {}

  std::optional<std::size_t> run(RowSink& sink) {
    GroupSink* const groups = job_.groups.empty() ? nullptr : sink.by_group();
    std::optional<Helpers> helpers;
    // Declared after them, so that however this ends, the helpers are told before they are waited for.
    const absl::Cleanup on_exit = [this] { stop(); };
    if (job_.may_use_helpers) helpers.emplace([this] { help(); });
    sink.expect(job_.selection.size());
    const std::unique_ptr<RowReader> reader = job_.make_reader();
    for (std::size_t next = 0; next < blocks_; ++next) {
      const RowBlock& block = await(next, *reader);
      block.give(job_, sink, groups);
      if (block.read < block.count) return block.first + block.read;
      if (job_.is_called_off()) break;
    }
    return std::nullopt;
  }

 private:
  bool can_claim() const { return claimed_ < blocks_ && claimed_ < released_ + ring_.size(); }

  /// Frees the blocks before `index`, and reads later ones for as long as that one is under way elsewhere.
  const RowBlock& await(std::size_t index, RowReader& reader) {
    std::unique_lock lock(mutex_);
    if (index > 0) ring_[(index - 1) % ring_.size()].is_ready = false;
    released_ = index;
    has_room_.notify_one();
    const RowBlock& block = ring_[index % ring_.size()];
    while (!block.is_ready) {
      can_claim() ? read_next(reader, lock) : wait_briefly(has_block_, lock, [&] { return block.is_ready; });
    }
    return block;
  }

  void help() {
    const std::unique_ptr<RowReader> reader = job_.make_reader();
    std::unique_lock lock(mutex_);
    while (claimed_ < blocks_) {
      can_claim() ? read_next(*reader, lock)
                  : wait_briefly(has_room_, lock, [this] { return can_claim() || claimed_ == blocks_; });
    }
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    claimed_ = blocks_;
    has_room_.notify_all();
  }

  void read_next(RowReader& reader, std::unique_lock<std::mutex>& lock) {
    const std::size_t index = claimed_++;
    RowBlock& block = ring_[index % ring_.size()];
    lock.unlock();
    block.fill(job_, reader, starts_[index], starts_[index + 1]);
    if (index > 0) give_way();
    lock.lock();
    block.is_ready = true;
    has_block_.notify_one();
  }

  const RowJob& job_;
  const std::vector<std::size_t> starts_;
  const std::size_t blocks_;

  std::mutex mutex_;  // Guards the counts, and whether each block is ready.
  std::condition_variable has_room_;
  std::condition_variable has_block_;
  std::vector<RowBlock> ring_;
  std::size_t claimed_ = 0;
  std::size_t released_ = 0;
};

/// Each thread adds up the rows that it computes, since handing a row to another core can take longer than
/// computing it. Helpers start from the far end, so that fewer groups are met by two threads.
std::optional<std::size_t> read_into_forks(const RowJob& job, RowSink& sink) {
  const std::vector<std::size_t> starts = block_starts(job);
  const std::size_t blocks = starts.size() - 1;
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> last = blocks;
  std::atomic<std::size_t> failed = job.selection.size();
  const auto add_up = [&](GroupSink& groups, bool is_helper) {
    const std::unique_ptr<RowReader> reader = job.make_reader();
    RowBlock block;
    for (std::size_t own = 0; next++ < blocks; ++own) {
      const std::size_t index = is_helper ? --last : own;
      block.fill(job, *reader, starts[index], starts[index + 1]);
      block.give(job, sink, &groups);
      if (block.read < block.count) failed = block.first + block.read;
      if (block.read < block.count || (!is_helper && job.is_called_off())) next = blocks;
      give_way();
    }
  };

  GroupSink& groups = *sink.by_group();
  std::vector<std::unique_ptr<GroupSink>> forks(Helpers::most());
  {
    std::atomic<std::size_t> next_fork = 0;
    const Helpers helpers([&] {
      if (next < blocks) add_up(*(forks[next_fork++] = groups.fork()), true);
    });
    const absl::Cleanup on_exit = [&] { next = blocks; };
    add_up(groups, false);
  }
  for (const std::unique_ptr<GroupSink>& fork : forks) {
    if (fork) groups.merge(*fork);
  }
  return failed < job.selection.size() ? std::optional(failed.load()) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> read_rows(const RowJob& job, RowSink& sink) {
  if (job.selection.size() == 0) return std::nullopt;
  return job.may_fork_groups ? read_into_forks(job, sink) : Pipeline(job).run(sink);
}

}  // namespace sketchcar
