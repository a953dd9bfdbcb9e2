#include "precompute/reading/row_pipeline.h"

#include <absl/cleanup/cleanup.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "precompute/series/prefetch_run.h"
#include "precompute/threads/worker_pool.h"

namespace sketchcar {
namespace {

constexpr std::size_t kCellsPerBlock = 8192;
/// Waking a thread takes a good part of this.
constexpr std::chrono::microseconds kWorthSharing(250);

/// A run of series is read together, so that their cache misses overlap.
struct RowBlock {
  std::span<Series* const> series;
  std::vector<EstimateRow> rows;
  std::size_t read = 0;  // Less than series.size() where one failed.
  bool is_ready = false;
};

void give(const RowBlock& block, RowSink& sink) {
  for (const Series* series : block.series) series->prefetch_labels();
  for (std::size_t i = 0; i < block.read; ++i) block.rows[i].give(block.series[i]->labels, sink);
}

void give(const RowBlock& block, std::span<const KnownGroup* const> groups, GroupSink& sink) {
  for (std::size_t i = 0; i < block.read; ++i) {
    if (!block.rows[i].empty()) sink.accept_in(*groups[i], block.rows[i].row());
  }
}

class Pipeline {
 public:
  explicit Pipeline(const RowJob& job)
      : job_(job),
        block_rows_(std::clamp<std::size_t>(std::min(kCellsPerBlock / job.steps, job.series.size() / 16), 1,
                                            kSeriesPerRun)),
        blocks_((job.series.size() + block_rows_ - 1) / block_rows_),
        ring_(job.may_use_helpers ? 4 * (Helpers::most() + 1) : 1) {}

  const Series* run(RowSink& sink) {
    const std::unique_ptr<RowReader> reader = job_.make_reader();
    GroupSink* const groups = job_.groups.empty() ? nullptr : sink.by_group();
    const auto began = std::chrono::steady_clock::now();
    std::optional<Helpers> helpers;
    // Declared after them, so that however this ends, the helpers are told before they are waited for.
    const absl::Cleanup on_exit = [this] { stop(); };
    for (std::size_t next = 0; next < blocks_; ++next) {
      const RowBlock& block = await(next, *reader);
      if (next == 0 && job_.may_use_helpers &&
          (std::chrono::steady_clock::now() - began) * (blocks_ - 1) > kWorthSharing) {
        helpers.emplace([this] { help(); });
      }
      groups != nullptr ? give(block, job_.groups.subspan(next * block_rows_), *groups) : give(block, sink);
      if (block.read < block.series.size()) return block.series[block.read];
      if (job_.is_called_off()) break;
    }
    return nullptr;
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
      can_claim() ? read_next(reader, lock) : has_block_.wait(lock);
    }
    return block;
  }

  void help() {
    const std::unique_ptr<RowReader> reader = job_.make_reader();
    std::unique_lock lock(mutex_);
    while (claimed_ < blocks_) {
      can_claim() ? read_next(*reader, lock) : has_room_.wait(lock);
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
    block.series = job_.series.subspan(first, std::min(block_rows_, job_.series.size() - first));
    block.rows.resize(block_rows_, EstimateRow(job_.steps));
    prefetch_run(block.series, [&reader](const Series& series) { reader.prefetch(series); });
    for (block.read = 0; block.read < block.series.size(); ++block.read) {
      block.rows[block.read].restart();
      if (!reader.read(*block.series[block.read], block.rows[block.read])) break;
    }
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

const Series* read_rows(const RowJob& job, RowSink& sink) {
  return job.series.empty() ? nullptr : Pipeline(job).run(sink);
}

}  // namespace sketchcar
