#pragma once

#include "precompute/blocks/section.h"
#include "precompute/blocks/section_writer.h"
#include "precompute/index/selection.h"

namespace sketchcar {

/// Writes one block, a section at a time.
class BlockBuilder {
 public:
  using Layers = std::vector<std::shared_ptr<const Layer>>;

  explicit BlockBuilder(BlockFolder& folder) : writer_(folder) {}

  std::size_t bytes() const { return writer_.size(); }
  bool empty() const { return sections_.empty(); }

  // Each of these adds a section. `layout` is null for samples.
  void add(std::shared_ptr<const PaneLayout> layout, absl::FunctionRef<void(SectionWriter&)> fill);
  /// All that is visible of `selection`, whose parts hold what `layout` says.
  void add_copy(const Selection& selection, const std::shared_ptr<const PaneLayout>& layout);
  /// The panes of the samples of `selection` in `range`, which must be whole panes.
  void add_panes(const Selection& selection, const std::shared_ptr<const PaneLayout>& layout,
                 TimeRange range);

  /// The sections, in the order in which they were added.
  Result<Layers> finish();

 private:
  BlockWriter writer_;
  std::vector<std::pair<section::Location, std::shared_ptr<const PaneLayout>>> sections_;
};

}  // namespace sketchcar
