#include "precompute/maintenance/rewrite.h"

#include <algorithm>

#include "precompute/blocks/block_builder.h"
#include "precompute/maintenance/limits.h"

namespace sketchcar {
namespace {

/// Requires Catalog::mutex.
void replace_sources(Catalog& catalog, const Rewrite& rewrite, const std::shared_ptr<const Layer>& section) {
  Metric& metric = *rewrite.metric;
  std::vector<Part>& parts = rewrite.layout ? metric.panes : metric.samples;
  Part merged{section};
  TimeSet copied;
  for (const Part& source : rewrite.sources) {
    copied.add(source.visible);
    const auto current = std::ranges::find(parts, source.layer, &Part::layer);
    if (current == parts.end()) continue;
    merged.visible.add(current->visible);
    catalog.removed.push_back(std::move(*current));
    parts.erase(current);
  }
  ++catalog.stored_revision;
  if (merged.visible.empty() || (!rewrite.layout && section->size.series == 0)) return;
  if (!rewrite.layout) {
    // The section has no sample in the gaps between its sources, and without them it has fewer ranges.
    // A gap that is not held stays: retention would hide it again, and the section would look like waste.
    TimeSet gaps = TimeSet(merged.span()).without(copied).intersection(metric.held);
    for (const Part& other : parts) gaps.remove(other.visible);
    merged.visible.add(gaps);
  }
  catalog.add_part(metric, parts, std::move(merged));
}

}  // namespace

Status rewrite(Catalog& catalog, std::span<const Rewrite> rewrites) {
  BlockBuilder block(catalog.blocks);
  std::vector<const Rewrite*> written;
  for (const Rewrite& one : rewrites) {
    bool merges_sections = false;
    for (const Part& source : one.sources) {
      const BlockSection* const section = BlockSection::of(source);
      if (section != nullptr) section->check_again();
      merges_sections |= section != nullptr && one.sources.size() > 1;
    }
    const Selection selection(one.metric->name, one.sources, {});
    const bool is_too_wide = merges_sections && selection.size() > section_limits(catalog).series;
    if (is_too_wide || !selection.check().ok()) {
      const std::lock_guard lock(catalog.mutex);
      if (is_too_wide)
        one.metric->too_wide.add({one.sources.front().span().first, one.sources.back().span().last});
      ++catalog.revision;
      continue;
    }
    const WorkingMemory memory(catalog,
                               selection.memory_bytes() + selection.size() * WorkingMemory::kBytesPerSeries);
    block.add_copy(selection, one.layout);
    RETURN_IF_ERROR(selection.check());
    written.push_back(&one);
  }
  ASSIGN_OR_RETURN(const BlockBuilder::Layers sections, block.finish());
  const std::lock_guard lock(catalog.mutex);
  for (std::size_t i = 0; i < written.size(); ++i) replace_sources(catalog, *written[i], sections[i]);
  return {};
}

}  // namespace sketchcar
