#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "precompute/histogram_components.h"
#include "promql/model/labels.h"
#include "promql/model/result.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// A 128-bit hash of a series' labels as the sender spelled them. One series may have several keys.
struct SeriesKey {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  friend bool operator==(SeriesKey, SeriesKey) = default;
};

/// One decoded write request. Its views point into the request, and its vectors are meant to be reused.
struct WriteBatch {
  struct Entry {
    SeriesKey key;
    std::string_view metric_name;
    std::string_view encoded;  ///< Whatever `labels_of` needs.
    std::uint32_t first_sample = 0;
    std::uint32_t sample_count = 0;
  };

  /// Unless it is malformed, its entry has a sample at its time: a marker, or a stale marker.
  struct HistogramSample {
    std::uint32_t entry = 0;
    Millis time = 0;
    std::uint32_t first_component = 0;
    std::uint32_t component_count = 0;
    bool is_malformed = false;
    bool lacks_bounds = false;  ///< That is all its fault, and its sender does the same to all of its kind.
  };

  void clear() {
    entries.clear();
    samples.clear();
    histograms.clear();
    components.clear();
    first_malformation.clear();
  }
  /// Whether the series that will be the next entry has any histogram.
  bool has_histograms_pending() const {
    return !histograms.empty() && histograms.back().entry == entries.size();
  }

  std::vector<Entry> entries;
  std::vector<Sample> samples;
  std::vector<HistogramSample> histograms;  ///< In order of entry.
  std::vector<ComponentValue> components;
  std::string first_malformation;
  /// Called only for an unknown key, and to name a series in an error. Validates the labels and strips the
  /// external ones.
  std::function<Result<Labels>(const Entry&)> labels_of;
};

enum class DropReason {
  kUnplanned,        ///< Its metric is not kept.
  kDuplicate,        ///< Already held.
  kTooOld,           ///< Before anything that retention keeps.
  kNativeHistogram,  ///< It is malformed. Invalid.
  kMemoryLimit,      ///< Leaves a hole.
  kConflict,         ///< Another value is held for the same time. Invalid.
  kTooFarAhead,      ///< More than ten minutes past the clock. Invalid.
  kInvalidLabels,    ///< Invalid.
};
constexpr std::array<std::string_view, 8> kDropReasonNames = {"unplanned",        "duplicate",     "too_old",
                                                              "native_histogram", "memory_limit",  "conflict",
                                                              "too_far_ahead",    "invalid_labels"};

/// What became of a batch's samples.
struct WriteOutcome {
  std::uint64_t accepted = 0;
  std::array<std::uint64_t, kDropReasonNames.size()> dropped{};  ///< Indexed by DropReason.
  std::string first_invalid;  ///< Empty unless a sample was invalid, which the sender is told with a 400.

  bool shows_more_backdating = false;  ///< Store::backdatings() has grown.

  void drop(DropReason reason, std::uint64_t samples) {
    dropped[static_cast<std::size_t>(reason)] += samples;
  }
};

}  // namespace sketchcar
