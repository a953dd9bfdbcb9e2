#pragma once

#include <memory>

#include "precompute/chunks/series_columns.h"
#include "precompute/index/series_index.h"
#include "promql/model/time_set.h"
#include "promql/model/window_summary.h"

namespace sketchcar {

/// How much a layer holds. In one of panes, a pane counts as a sample.
struct LayerSize {
  std::size_t series = 0;
  std::size_t samples = 0;
  std::size_t longest = 0;  ///< The samples of the series that has most.
  std::size_t bytes = 0;    ///< In memory for a head, and on disk for a section.
  TimeRange span;

  void add(const LayerSize& more) {
    series += more.series;
    samples += more.samples;
    longest = std::max(longest, more.longest);
    bytes += more.bytes;
    span = {std::min(span.first, more.span.first), std::max(span.last, more.span.last)};
  }
};

enum class Reading { kSamples, kSummaries, kLabels };

/// Some series of one metric with their samples, or their panes: a head, or a section of a block.
/// Safe on any thread. What turns out to be damaged reads as empty, so check is_damaged() afterwards.
class Layer {
 public:
  static constexpr std::uint32_t kNoSamples = UINT32_MAX;
  static constexpr std::uint32_t kUnknownTimes = UINT32_MAX - 1;

  virtual ~Layer() = default;

  /// No series is added while `use` runs, which may call any other method. The numbers stay valid afterwards.
  virtual void with_index(absl::FunctionRef<void(const SeriesIndex&)> use) const = 0;
  /// Appends the samples in `range` to `out`. Returns false only if none of them is a stale marker.
  virtual bool read(std::uint32_t series, TimeRange range, SampleBuffer& out) const = 0;
  /// Likewise, without decoding the times that `out` has from the series before.
  virtual bool read_sharing(std::uint32_t series, TimeRange range, SeriesColumns& out) const {
    thread_local SampleBuffer own;
    own.clear();
    const bool may_be_stale = read(series, range, own);
    out.add(own.span());
    return may_be_stale;
  }
  /// Where it can, sets a number for each of `series` that they mostly have in common if they share their
  /// times in `range`, or kNoSamples for one that has none there.
  virtual void find_times_keys(std::span<const std::uint32_t> /*series*/, TimeRange /*range*/,
                               std::uint32_t* /*keys*/) const {}
  /// Has the processor start to load what reading `range` of each of `series` needs first. The loads of
  /// several series overlap, where each would otherwise wait for its own.
  virtual void prefetch(std::span<const std::uint32_t> /*series*/, TimeRange /*range*/,
                        Reading /*of*/) const {}
  virtual bool has_sample(std::uint32_t series, TimeRange range) const = 0;
  /// Appends the samples in `range` to `summary`.
  virtual void summarise(std::uint32_t series, TimeRange range, SummaryParts parts, WindowSummary& summary,
                         SampleBuffer& scratch) const {
    scratch.clear();
    read(series, range, scratch);
    summary.append(WindowSummary::of(scratch.span(), parts), parts);
  }
  /// A PaneRun for each level, in a layer of panes. Otherwise nothing.
  virtual std::string_view panes(std::uint32_t /*series*/) const { return {}; }

  /// The spacing of a typical series' samples, or 0 where none has enough to say.
  virtual Millis interval() const = 0;
  virtual bool is_damaged() const { return false; }

  /// It changes only in an open head, under a lock of its owner.
  LayerSize size;
};

/// A layer, and the times at which it counts. Removing samples only narrows those.
struct Part {
  /// Requires that some time is visible.
  TimeRange span() const { return {visible.ranges().front().first, visible.ranges().back().last}; }

  std::shared_ptr<const Layer> layer;
  TimeSet visible;
  double live_share = 1;  ///< About how much of the layer is still visible.
};

}  // namespace sketchcar
