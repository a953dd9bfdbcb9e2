#pragma once

#include "precompute/files/message.h"
#include "precompute/series/series.h"
#include "precompute/tables/table_cells.h"
#include "promql/model/time_set.h"

namespace sketchcar {

// Each of these reads one message of snapshot.proto, trusts none of it, and fails with kCorrupt.

Result<Labels> decode_labels(const Message& message, std::uint32_t field);
Result<std::vector<TimeSet>> decode_times(const Message& covered);
Status decode_samples(const Message& series, SampleLog& samples);
/// No pane may start after `latest`.
Status decode_panes(const Message& series, const PaneLayout& layout, Millis latest, PaneStack& panes);
Status decode_row(const Message& row, Millis step, TableCells& cells);

}  // namespace sketchcar
