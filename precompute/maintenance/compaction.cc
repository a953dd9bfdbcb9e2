#include "precompute/maintenance/compaction.h"

#include <algorithm>

#include "precompute/blocks/section.h"
#include "precompute/maintenance/limits.h"
#include "precompute/maintenance/rewrite.h"

namespace sketchcar {
namespace {

/// With so many to a merge, a sample is written about once for each factor of four in the size of its metric.
constexpr std::size_t kLeastMerged = 4;

std::size_t live_bytes(const Part& part) {
  return static_cast<std::size_t>(static_cast<double>(part.layer->size.bytes) * part.live_share);
}

/// The longest run of sections from `first` on that is worth merging: none outweighs all the others.
std::size_t mergeable_count(std::span<const Part> parts, const Metric& metric, const PaneLayout* layout,
                            const SectionLimits& limits) {
  LayerSize sum;
  std::size_t longest = 0;
  std::size_t largest = 0;
  std::size_t widest = 0;
  std::size_t best = 0;
  for (std::size_t count = 1; count <= parts.size(); ++count) {
    const Part& part = parts[count - 1];
    if (BlockSection::of(part) == nullptr || part.layer->is_damaged() ||
        metric.too_wide.overlaps(part.span()))
      break;
    sum.add({.series = part.layer->size.series, .bytes = live_bytes(part), .span = part.span()});
    // A run of panes is padded across gaps.
    longest = layout != nullptr ? static_cast<std::size_t>(sum.span.length() / layout->length(0))
                                : longest + part.layer->size.longest;
    largest = std::max(largest, live_bytes(part));
    widest = std::max(widest, part.layer->size.series);
    if (sum.bytes > limits.bytes_for(widest) || longest > limits.longest || sum.series > 8 * limits.series)
      break;
    if (count >= kLeastMerged && 2 * largest <= sum.bytes) best = count;
  }
  return best;
}

class Compaction {
 public:
  explicit Compaction(Catalog& catalog) : catalog_(catalog), limits_(section_limits(catalog)) {}

  std::vector<Rewrite> choose() {
    // Near the limit, waste goes before anything is written beside it.
    const bool is_tight = catalog_.blocks.bytes() > catalog_.disk_room / 8 * 7;
    if (!is_tight) for_each_list([this](auto&... list) { add_merges(list...); });
    // Eviction weighs only what counts, so waste that stayed could hold the disk above its limit for good.
    // Even a new block has a few bytes of it.
    if (rewrites_.empty()) is_tight ? add_salvage(15.0 / 16, 256) : add_salvage(0.6, 16 << 10);
    if (rewrites_.empty() && is_tight) for_each_list([this](auto&... list) { add_merges(list...); });
    return std::move(rewrites_);
  }

 private:
  using Layout = std::shared_ptr<const PaneLayout>;

  template <typename Visitor>
  void for_each_list(Visitor visit) {
    for (const std::shared_ptr<Metric>& metric : catalog_.all_metrics()) {
      const Layout of_samples;
      const std::lock_guard lock(catalog_.mutex);
      visit(metric, of_samples, metric->samples);
      visit(metric, metric->layout, metric->panes);
    }
  }

  void add_merges(const std::shared_ptr<Metric>& metric, const Layout& layout, std::span<const Part> parts) {
    while (parts.size() >= kLeastMerged && bytes_ < limits_.bytes_for(0) / 2) {
      const std::span<const Part> run = parts.first(mergeable_count(parts, *metric, layout.get(), limits_));
      parts = parts.subspan(std::max<std::size_t>(run.size(), 1));
      if (run.empty()) continue;
      rewrites_.push_back({metric, layout, {run.begin(), run.end()}});
      for (const Part& part : run) bytes_ += live_bytes(part);
    }
  }

  /// Empties the block with the most waste, of those in which less than `least_live` of the bytes count and
  /// more than `least_waste` do not.
  void add_salvage(double least_live, std::size_t least_waste) {
    struct Contents {
      std::size_t live = 0;
      std::vector<Rewrite> sections;
    };
    std::map<const BlockFile*, Contents> blocks;
    for_each_list(
        [&](const std::shared_ptr<Metric>& metric, const Layout& layout, std::span<const Part> parts) {
          for (const Part& part : parts) {
            const BlockSection* const section = BlockSection::of(part);
            if (section == nullptr || section->is_damaged()) continue;
            Contents& contents = blocks[section->block().get()];
            contents.live += live_bytes(part);
            contents.sections.push_back({metric, layout, {part}});
          }
        });
    std::size_t most_waste = least_waste;
    for (auto& [block, contents] : blocks) {
      const std::size_t size = block->bytes.size();
      if (static_cast<double>(contents.live) >= least_live * static_cast<double>(size) ||
          size - contents.live <= most_waste)
        continue;
      most_waste = size - contents.live;
      rewrites_ = std::move(contents.sections);
    }
  }

  Catalog& catalog_;
  const SectionLimits limits_;
  std::vector<Rewrite> rewrites_;
  std::size_t bytes_ = 0;
};

}  // namespace

bool compact(Catalog& catalog) {
  std::unique_lock lock(catalog.mutex);
  // After a failure too, it waits for the next change.
  if (std::exchange(catalog.compacted_revision, catalog.stored_revision) == catalog.stored_revision)
    return false;
  lock.unlock();
  std::vector<Rewrite> rewrites = Compaction(catalog).choose();
  if (rewrites.empty()) return false;
  const Status status = rewrite(catalog, rewrites);
  rewrites.clear();
  catalog.free_removed();
  lock.lock();
  if (status.ok()) catalog.compacted_revision.reset();
  if (!status.ok()) catalog.note_trouble("blocks are not merged: " + status.error().message);
  return status.ok();
}

}  // namespace sketchcar
