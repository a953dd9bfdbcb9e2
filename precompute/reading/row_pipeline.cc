#include "precompute/reading/row_pipeline.h"

#include <absl/cleanup/cleanup.h>

#include <condition_variable>
#include <mutex>

#include "precompute/threads/brief_wait.h"
#include "precompute/threads/worker_pool.h"

namespace sketchcar {
namespace {

constexpr std::size_t kCellsPerBlock = 20 * 1024;

constexpr std::size_t kSeriesPerBlock = 64;

struct RowBlock {
  std::size_t first = 0;
  std::size_t count = 0;
  std::vector<EstimateRow> rows;
  std::size_t read = 0;  // Less than `count` where one failed.
  bool is_ready = false;
};

void give(const RowBlock& block, const RowJob& job, RowSink& sink, GroupSink* groups) {
  for (std::size_t i = 0; i < block.read; ++i) {
    if (block.rows[i].empty()) continue;
    groups != nullptr ? groups->accept_in(*job.groups[block.first + i], block.rows[i].row())
                      : sink.accept(job.selection.labels(block.first + i), block.rows[i].row());
  }
}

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
        block_rows_(std::clamp<std::size_t>(std::min(kCellsPerBlock / job.steps, job.selection.size() / 12),
                                            1, kSeriesPerBlock)),
        blocks_((job.selection.size() + block_rows_ - 1) / block_rows_),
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
      give(block, job_, sink, groups);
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
    const std::size_t first = claimed_ * block_rows_;
    RowBlock& block = ring_[claimed_++ % ring_.size()];
    lock.unlock();
    block.first = first;
    block.count = std::min(block_rows_, job_.selection.size() - first);
    while (block.rows.size() < block.count) block.rows.emplace_back(job_.steps);
    block.read = reader.read(first, std::span(block.rows).first(block.count));
    if (first > 0) give_way();
    lock.lock();
    block.is_ready = true;
    has_block_.notify_one();
  }

  const RowJob& job_;
  const std::size_t block_rows_;
  const std::size_t blocks_;

  std::mutex mutex_;  // Guards the counts, and whether each block is ready.
  std::condition_variable has_room_;
  std::condition_variable has_block_;
  std::vector<RowBlock> ring_;
  std::size_t claimed_ = 0;
  std::size_t released_ = 0;
};

}  // namespace

std::optional<std::size_t> read_rows(const RowJob& job, RowSink& sink) {
  return job.selection.size() == 0 ? std::nullopt : Pipeline(job).run(sink);
}

}  // namespace sketchcar
