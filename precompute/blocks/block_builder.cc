#include "precompute/blocks/block_builder.h"

#include <algorithm>

namespace sketchcar {
namespace {

/// No two parts have the same pane, but one may lie in a gap of another.
void copy_panes(const Selection& selection, std::size_t series, const PaneLayout& layout, PaneEncoder& out) {
  std::vector<std::pair<TimeRange, PaneRun>> stretches;
  for (const Selection::Member member : selection.members(series)) {
    const Part& part = selection.parts()[member.part];
    std::string_view bytes = part.layer->panes(member.series);
    const std::optional<PaneRun> run = PaneRun::take(bytes, layout, 0);
    if (!run) continue;
    for (const TimeRange range : part.visible.ranges()) stretches.emplace_back(range, *run);
  }
  std::ranges::sort(stretches, {}, [](const auto& stretch) { return stretch.first.first; });
  Pane pane;
  // The encoder needs panes in order, even from a manifest that lists parts which overlap.
  std::int64_t next = INT64_MIN;
  for (const auto& [range, run] : stretches) {
    const std::int64_t end = std::min(run.end(), layout.index_of(0, range.last) + 1);
    for (std::int64_t index = std::max({next, run.first(), layout.index_of(0, range.first)}); index < end;
         ++index) {
      run.read(index, pane);
      out.add(index, pane, run.sketch(index));
      next = index + 1;
    }
  }
}

/// Gives `take` each series that has samples in `range`.
void for_each_series(const Selection& selection, TimeRange range,
                     absl::FunctionRef<void(const Labels&, SampleSpan)> take) {
  constexpr std::size_t kBatch = 32;
  SampleBuffer samples;
  for (std::size_t series = 0; series < selection.size(); ++series) {
    if (series % kBatch == 0)
      selection.prefetch(series, std::min(kBatch, selection.size() - series), range, Reading::kSamples);
    samples.clear();
    selection.read(series, range, samples);
    if (samples.size() > 0) take(selection.labels(series), samples.span());
  }
}

}  // namespace

void BlockBuilder::add(std::shared_ptr<const PaneLayout> layout,
                       absl::FunctionRef<void(SectionWriter&)> fill) {
  SectionWriter section(writer_);
  fill(section);
  sections_.emplace_back(section.finish(), std::move(layout));
}

void BlockBuilder::add_copy(const Selection& selection, const std::shared_ptr<const PaneLayout>& layout) {
  add(layout, [&](SectionWriter& section) {
    if (layout) {
      PaneEncoder panes(*layout);
      for (std::size_t series = 0; series < selection.size(); ++series) {
        copy_panes(selection, series, *layout, panes);
        section.add_panes(selection.labels(series), panes);
      }
      return;
    }
    for_each_series(selection, kAllTime,
                    [&](const Labels& labels, SampleSpan samples) { section.add_samples(labels, samples); });
  });
}

void BlockBuilder::add_panes(const Selection& selection, const std::shared_ptr<const PaneLayout>& layout,
                             TimeRange range) {
  add(layout, [&](SectionWriter& section) {
    PaneEncoder panes(*layout);
    for_each_series(selection, range, [&](const Labels& labels, SampleSpan samples) {
      panes.add(samples);
      section.add_panes(labels, panes);
    });
  });
}

Result<BlockBuilder::Layers> BlockBuilder::finish() {
  Layers layers;
  if (empty()) return layers;
  ASSIGN_OR_RETURN(const auto block, writer_.finish());
  for (const auto& [place, layout] : sections_)
    layers.push_back(
        std::make_shared<BlockSection>(block, place, layout, BlockSection::Origin::kJustWritten));
  return layers;
}

}  // namespace sketchcar
