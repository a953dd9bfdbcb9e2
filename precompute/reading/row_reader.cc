#include "precompute/reading/row_reader.h"

namespace sketchcar {

std::size_t SingleRowReader::read(std::size_t first, std::span<EstimateRow> rows) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].restart();
    if (!read_row(first + i, rows[i])) return i;
  }
  return rows.size();
}

void SeriesPanes::open(std::size_t series) {
  if (layout_ == nullptr) return;
  runs_.assign(selection_.parts().size() * layout_->levels(), PaneRun());
  for (const Selection::Member member : selection_.members(series)) {
    std::string_view bytes = selection_.parts()[member.part].layer->panes(member.series);
    for (std::size_t level = 0; level < layout_->levels() && !bytes.empty(); ++level)
      runs_[member.part * layout_->levels() + level] =
          PaneRun::take(bytes, *layout_, level).value_or(PaneRun());
  }
}

}  // namespace sketchcar
