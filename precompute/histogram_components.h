#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "promql/model/histogram_pool.h"
#include "promql/model/labels.h"
#include "promql/model/matcher.h"

// A series of native histograms is kept as series of floats, so that the head, blocks, repairs and limits
// serve it as they are. The series itself has a marker at each sample's time. Each number that is not 0 is
// a sample of a component: a series with the same labels and kComponentLabel. Blocks hold all of this.

namespace sketchcar {

/// No sender can use it, since it is not UTF-8.
constexpr std::string_view kComponentLabel = "\xff";

inline bool is_component(const Labels& labels) { return !labels.get(kComponentLabel).empty(); }

/// Matches the same series, and none of their components.
inline Selector without_components(Selector selector) {
  selector.matchers.push_back(Matcher::equal(std::string(kComponentLabel), ""));
  return selector;
}

struct Component {
  /// The value of kComponentLabel is this letter and then the index. They sort as HistogramColumn's roles do.
  enum class Kind : char {
    kCount = 'c',  ///< Kept even if it is 0, like a bound.
    kSum = 's',
    kZeroCount = 'z',
    kZeroThreshold = 't',
    kPositive = 'p',
    kNegative = 'n',
    kBound = 'b',
  };
  /// Past the bucket of any double.
  static constexpr int kFurthestIndex = 1 << 19;

  static std::optional<Component> parse(std::string_view label_value);
  Labels labels_for(const Labels& series) const;

  Kind kind = Kind::kCount;
  int index = 0;

  friend auto operator<=>(Component, Component) = default;
};

struct ComponentValue {
  Component component;
  double value = 0;
};

/// What a marker says of its histogram.
struct Marker {
  static constexpr std::size_t kMostComponents = 0xffff;
  static constexpr int kSchemaBias = 128;

  /// Requires is_histogram(value).
  static Marker of(double value) {
    const std::uint64_t number = stand_in_number(value);
    return {number & kMostComponents, static_cast<int>(number >> 16 & 0xff) - kSchemaBias,
            (number >> 24 & 1) != 0};
  }
  double value() const {
    return stand_in(components | static_cast<std::uint64_t>(schema + kSchemaBias) << 16 |
                    static_cast<std::uint64_t>(is_gauge) << 24);
  }

  bool has_known_schema() const {
    return schema == Histogram::kCustomSchema ||
           (schema >= Histogram::kCoarsestSchema && schema <= Histogram::kFinestSchema);
  }

  /// So that a reader can tell that it has them all. With none, the histogram could not be read.
  std::size_t components = 0;
  int schema = 0;
  bool is_gauge = false;
};

}  // namespace sketchcar
