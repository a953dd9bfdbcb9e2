#pragma once

#include <map>

#include "precompute/catalog/catalog.h"
#include "precompute/global/cell.h"
#include "precompute/global/origins.h"

namespace sketchcar {

/// One unit of a stream as an edge has it now.
struct Unit {
  Millis time = 0;
  std::vector<std::pair<Labels, Cell>> cells;
  std::optional<StreamProfile> profile;
};

/// Computes a stream's units from an edge's store. Series get back the external labels that were stripped.
class UnitBuilder {
 public:
  virtual ~UnitBuilder() = default;

  /// The times of `units` whose samples are held, as far as the stream has come.
  virtual TimeSet buildable(const Grid& units) = 0;
  /// How many units one build() should be given at most.
  virtual std::size_t batch_size() const = 0;
  /// Fails with kNotCovered if samples went meanwhile; any other failure will come again.
  virtual Result<std::vector<Unit>> build(const Grid& units) = 0;
};

/// What a builder works from. All of it must outlive the builder.
struct UnitInputs {
  Catalog& catalog;
  const StreamPlan& stream;
  const std::map<std::string, std::string>& external_labels;
  Dialect dialect;
  OriginLog& origins;  ///< Is told of each series that is read.

  /// A series' own label comes before an external one, as in Prometheus.
  Labels with_external_labels(Labels labels) const {
    for (const auto& [name, value] : external_labels) {
      if (labels.get(name).empty()) labels = labels.with(name, value);
    }
    return labels;
  }
  /// The matchers that can be applied before the external labels are back.
  Selector local_part(Selector selector) const {
    std::erase_if(selector.matchers,
                  [this](const Matcher& one) { return external_labels.contains(one.name()); });
    return selector;
  }
  std::vector<std::string> external_names() const {
    std::vector<std::string> names;
    names.reserve(external_labels.size());
    for (const auto& [name, value] : external_labels) names.push_back(name);
    return names;
  }
};

std::unique_ptr<UnitBuilder> make_point_builder(const UnitInputs& inputs);
std::unique_ptr<UnitBuilder> make_window_builder(const UnitInputs& inputs);

/// Packs `values` into the cell's sketch, for a stream of DDSketches or KLL sketches.
void add_quantile_sketch(Cell& cell, std::span<const double> values, const SketchParams& params,
                         std::uint64_t salt);

}  // namespace sketchcar
