#pragma once

#include <absl/functional/function_ref.h>

#include "sidecar/write/sent_histogram.h"

namespace sketchcar {

/// Gathers the histograms of one series that remote read gives, and turns them into its components' samples.
class ReadHistograms {
 public:
  /// Gives the sample of the series itself. A malformed histogram gets a marker that no reader takes for
  /// whole.
  Sample add(const SentHistogram& histogram);
  /// Likewise, for one that is known to be incomplete.
  Sample add_unreadable(const SentHistogram& histogram);
  std::size_t values_held() const { return components_.size(); }
  void clear();

  /// Gives `take` each component of those histograms whose markers are among `samples`, and then clears.
  Status flush(SampleSpan samples, absl::FunctionRef<Status(Component, SampleSpan)> take);

 private:
  struct Place {
    Millis time;
    std::size_t first;
    std::size_t end;
  };

  std::vector<Place> places_;
  std::vector<ComponentValue> components_;
};

}  // namespace sketchcar
