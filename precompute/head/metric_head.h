#pragma once

#include <array>
#include <atomic>

#include "precompute/head/open_chunk.h"
#include "precompute/index/index_builder.h"
#include "precompute/index/layer.h"
#include "precompute/threads/locks.h"

namespace sketchcar {

struct Metric;
class MetricHead;

struct HeadSeries {
  MetricHead* head = nullptr;
  [[no_unique_address]] OpenChunk samples;
  mutable SpinLock lock;  ///< Guards `samples`.
  std::uint32_t number = 0;
};

/// The series of one metric that have had samples since its last cut. A cut closes it and starts another,
/// which is all that it takes to forget the series that have ended. Its series never move.
class MetricHead final : public Layer {
 public:
  /// `owner` is only kept for writers to find.
  explicit MetricHead(Metric* owner) : metric(owner) {}
  ~MetricHead() override;

  /// Adds to `growth` a new series and its bytes. The caller is to add that to `size`.
  HeadSeries& find_or_add(const Labels& labels, LayerSize& growth);
  SeriesId id_of(const HeadSeries& series) const;
  Labels labels_of(const HeadSeries& series) const;  // Without the metric name.

  void with_index(absl::FunctionRef<void(const SeriesIndex&)> use) const override;
  bool read(std::uint32_t series, TimeRange range, SampleBuffer& out) const override;
  void prefetch(std::span<const std::uint32_t> series, TimeRange range, Reading of) const override;
  bool has_sample(std::uint32_t series, TimeRange range) const override;
  Millis interval() const override;

  Metric* const metric;

 private:
  HeadSeries& at(std::uint32_t number) const;

  mutable FairSharedMutex mutex_;  // Guards the index, and the adding of series.
  IndexBuilder index_;
  // Page k has room for 2^k series, and is touched only as far as it is used.
  std::array<HeadSeries*, 32> pages_{};
  std::atomic<std::uint32_t> count_ = 0;
};

}  // namespace sketchcar
