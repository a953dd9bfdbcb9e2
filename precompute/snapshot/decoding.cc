#include "precompute/snapshot/decoding.h"

#include "precompute/sketches/ddsketch.h"
#include "precompute/snapshot/schema.h"

namespace sketchcar {
namespace {

Error invalid(std::string_view what) { return make_error(ErrorCode::kCorrupt, "it holds invalid {}", what); }

bool is_index(std::int64_t index, Millis length) {
  return index > kStartOfTime / length && index < kEndOfTime / length;
}

Result<PaneRun> decode_run(const Message& message, const PaneLayout& layout, std::size_t level,
                           Millis latest) {
  PaneRun run{.first = message.integer(schema::pane_run::kFirst),
              .records = std::string(message.bytes(schema::pane_run::kRecords))};
  run.count = run.records.size() / layout.record_bytes();
  const std::vector<std::string_view> sketches = message.all_bytes(schema::pane_run::kSketches);
  if (run.records.size() % layout.record_bytes() != 0 ||
      sketches.size() != (layout.has_sketches() ? run.count : 0) ||
      (run.count > 0 && !is_index(run.first, layout.length(level)))) {
    return invalid("panes");
  }
  // A run takes room for each pane up to its last, so one from the future would grow without bound.
  if (run.count > 0 && run.end() - 1 > floor_div(latest, layout.length(level))) return invalid("panes");
  if (sketches.empty()) return run;
  const DDSketch checker(layout.plan().sketch_alpha);
  run.sketch_ends.reserve(run.count);
  for (const std::string_view sketch : sketches) {
    if (!sketch.empty()) RETURN_IF_ERROR(checker.check_packed(sketch));
    run.sketch_ends.push_back(static_cast<std::uint32_t>(run.sketches.append(sketch).size()));
  }
  run.sketches.shrink_to_fit();
  return run;
}

}  // namespace

Result<Labels> decode_labels(const Message& message, std::uint32_t field) {
  const std::vector<std::string_view> texts = message.all_bytes(field);
  if (texts.size() % 2 != 0) return invalid("labels");
  std::vector<Label> labels;
  for (std::size_t i = 0; i < texts.size(); i += 2) {
    if (i > 0 && texts[i] <= texts[i - 2]) return invalid("labels");
    labels.push_back({texts[i], texts[i + 1]});
  }
  return Labels(labels);
}

Result<std::vector<TimeSet>> decode_times(const Message& covered) {
  ASSIGN_OR_RETURN(const std::vector<Message> messages, covered.all_messages(schema::covered::kTimes));
  std::vector<TimeSet> sets;
  for (const Message& message : messages) {
    const std::vector<Millis> bounds = message.all_integers(schema::times::kBounds);
    if (bounds.size() % 2 != 0 || !std::ranges::is_sorted(bounds)) return invalid("times");
    TimeSet times;
    for (std::size_t i = 0; i < bounds.size(); i += 2)
      times.add({std::max(bounds[i], kStartOfTime), std::min(bounds[i + 1], kEndOfTime)});
    sets.push_back(std::move(times));
  }
  return sets;
}

Status decode_samples(const Message& series, SampleLog& samples) {
  if (!samples.head().empty()) return invalid("samples");
  const std::vector<std::string_view> chunks = series.all_bytes(schema::series::kChunks);
  samples.reserve_chunks(chunks.size());
  for (const std::string_view bytes : chunks) {
    ASSIGN_OR_RETURN(Chunk chunk, Chunk::parse(bytes));
    if (chunk.span().first <= samples.newest()) return invalid("samples");
    samples.append_chunk(std::move(chunk));
  }
  return {};
}

Status decode_panes(const Message& series, const PaneLayout& layout, Millis latest, PaneStack& panes) {
  ASSIGN_OR_RETURN(const std::vector<Message> runs, series.all_messages(schema::series::kPanes));
  if (!runs.empty() && runs.size() != layout.levels()) return invalid("panes");
  for (std::size_t level = 0; level < runs.size(); ++level) {
    ASSIGN_OR_RETURN(panes.edit(layout, level), decode_run(runs[level], layout, level, latest));
  }
  return {};
}

Status decode_row(const Message& row, Millis step, TableCells& cells) {
  ASSIGN_OR_RETURN(const Labels labels, decode_labels(row, schema::row::kLabels));
  const std::vector<std::int64_t> indexes = row.all_integers(schema::row::kIndexes);
  const std::vector<std::string_view> blocks = row.all_bytes(schema::row::kBlocks);
  if (indexes.size() != blocks.size() || !std::ranges::is_sorted(indexes)) return invalid("table rows");
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (!is_index(indexes[i], step * Millis{kBlockPoints})) return invalid("table rows");
    RETURN_IF_ERROR(cells.load(labels, indexes[i], blocks[i]));
  }
  return {};
}

}  // namespace sketchcar
