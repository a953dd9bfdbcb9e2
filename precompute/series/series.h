#pragma once

#include <mutex>
#include <vector>

#include "precompute/encoding/prefetch.h"
#include "precompute/panes/pane_run.h"
#include "precompute/samples/sample_log.h"
#include "precompute/threads/locks.h"
#include "precompute/write_batch.h"
#include "promql/model/labels.h"

namespace sketchcar {

struct Metric;

/// Everything that is kept for one series. What a write touches comes first, to share a cache line.
struct Series {
  Series(Metric* owner, Labels identity)
      : metric(owner), labels(std::move(identity)), label_text(labels.metric_name().data()) {}

  // A wide read is bound by cache misses, so it starts each of these for many series before it needs any.
  void prefetch() const { prefetch_bytes(this, sizeof *this); }
  /// Only what a write, or a read of the newest samples, touches.
  void prefetch_start() const {
    constexpr std::size_t kStartBytes = 56;
    prefetch_bytes(this, kStartBytes);
  }
  void prefetch_directories() const {
    const std::lock_guard guard(lock);
    samples.prefetch_directory();
    panes.prefetch_directory();
  }
  void prefetch_labels() const {
    constexpr std::size_t kHeaderBytes = 48;
    constexpr std::size_t kUsualBytes = 256;
    if (label_text != nullptr) prefetch_bytes(label_text - kHeaderBytes, kUsualBytes);
  }

  Metric* const metric;
  mutable SpinLock lock;  ///< Guards `samples` and `panes`.
  SampleLog samples;
  PaneStack panes;
  const Labels labels;
  const char* const label_text;  ///< Where they lie, known without touching them.
  std::vector<SeriesKey> keys;   ///< Its entries in the key index, under that index's lock.
};

}  // namespace sketchcar
