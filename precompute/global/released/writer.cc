#include "precompute/global/released/writer.h"

#include "precompute/sketches/packing.h"
#include "precompute/tables/table_view.h"

namespace sketchcar {

ReleasedWriter::ReleasedWriter(frames::Frame head, const ReleasedPlan& plan, const Site& site, double epsilon)
    : head_(std::move(head)), external_labels_(site.labels) {
  std::vector<std::string> names;
  for (const auto& [name, value] : site.labels) names.emplace_back(name);
  for (const PartPlan& stream : plan.streams) {
    PartPlan local = stream;
    local.site = site.labels;
    local.expr = site.rewritten(stream.kind == PartKind::kSketchWindows ? stream.expr
                                                                        : keeping_apart(stream.expr, names));
    const bool is_gated = stream.kind != PartKind::kSketchWindows;
    if (local.check().ok())
      slots_.push_back(
          {{released_id(stream), local}, local.id(), is_gated ? std::min(epsilon, stream.max_epsilon) : 0});
  }
}

std::vector<ReleasedWriter::Stream> ReleasedWriter::streams() const {
  std::vector<Stream> streams(slots_.size());
  std::ranges::transform(slots_, streams.begin(), &Slot::stream);
  return streams;
}

void ReleasedWriter::add_block(const StreamUpdate& update, std::size_t step, Slot& slot,
                               frames::Section& section) {
  const PartPlan& plan = update.plan;
  std::map<std::size_t, Cell> cells;
  const auto add = [&](const Labels& labels, Cell cell) {
    const std::size_t known = slot.rows.size();
    const std::size_t number = slot.rows.find_or_add(labels);
    cells[number] = std::move(cell);
    if (number < known) return;
    frames::Row& row = *section.add_rows();
    for (const auto& [name, value] : labels.all()) {
      row.add_labels()->assign(name);
      row.add_labels()->assign(value);
    }
  };
  const Matrix& values = update.piece.values;
  for (std::size_t row = 0; row < values.rows(); ++row) {
    if (const double value = values.row(row).values[step]; !is_absent(value))
      add(values.labels(row), Cell::of_value(value));
  }
  for (const CellRow& row : update.piece.cells) {
    if (row.cells[step].empty()) continue;
    Cell cell = plan.kind == PartKind::kPoints ? Cell::of_value() : Cell::load(row.cells[step], plan);
    if (plan.kind == PartKind::kPoints) cell.sketch = row.cells[step];
    add(row.labels, std::move(cell));
  }
  const Millis time = update.piece.grid.at(step);
  frames::Block& block = *section.add_blocks();
  block.set_time(time);
  block.set_flags((update.open ? 0 : kFinalBlock) | (slot.open_units.contains(time) ? kDeltaBlock : 0));
  std::map<std::size_t, Cell>& copies = slot.open_units[time];
  for (const auto& [number, copy] : copies) cells.try_emplace(number);
  for (std::size_t last = 0; const auto& [number, cell] : cells) {
    const std::string delta = cell.delta_from(copies[number], plan);
    if (delta.empty()) continue;
    append_varint(*block.mutable_cells(), number - std::exchange(last, number));
    append_text(*block.mutable_cells(), delta);
  }
  copies = std::move(cells);
  if (!update.open) slot.open_units.erase(time);
}

void ReleasedWriter::add_section(const Shipment& shipment, std::size_t number, frames::Batch& batch) {
  Slot& slot = slots_[number];
  frames::Section section;
  section.set_slot(static_cast<std::int64_t>(number));
  section.set_first_row(static_cast<std::int64_t>(slot.rows.size()));
  TimeSet withdrawn = outdated_units(slot.stream.local, shipment.changes).clipped(kAllTime);
  std::erase_if(slot.open_units,
                [&](const auto& unit) { return withdrawn.contains({unit.first, unit.first}); });
  TimeSet sent;
  for (const StreamUpdate& update : shipment.updates) {
    if (update.plan.id() != slot.local_id || update.piece.has_histograms()) continue;
    for (std::size_t step = 0; step < update.piece.grid.count; ++step) add_block(update, step, slot, section);
    sent.add(update.piece.grid.span());
  }
  // That hub takes every open unit to be as new as the batch.
  std::erase_if(slot.open_units, [&](const auto& unit) {
    if (!sent.contains({unit.first, unit.first}))
      withdrawn.add(slot.stream.local.extent_of({unit.first, unit.first}));
    return !sent.contains({unit.first, unit.first});
  });
  write_times(withdrawn, *section.mutable_withdrawn());
  if (!sent.empty() || !withdrawn.empty()) *batch.add_sections() = std::move(section);
}

std::vector<std::string> ReleasedWriter::write(const Shipment& shipment, const StreamProgress& progress) {
  frames::Batch batch;
  OpenState reached{progress.front, progress.highest, progress.answerable};
  for (const StreamUpdate& update : shipment.updates) {
    if (!update.open) continue;
    reached = {std::min(reached.front, update.open->front), std::max(reached.highest, update.open->highest),
               std::min(reached.until, update.open->until)};
  }
  batch.set_front(reached.front);
  batch.set_highest(reached.highest - reached.front);
  batch.set_until(reached.until - reached.front);
  if (head_.sequence() == 0) {
    for (const auto& [name, value] : external_labels_) batch.add_external_labels()->assign(name);
    for (const Slot& slot : slots_) {
      frames::Slot& one = *batch.add_slots();
      one.set_stream_id(static_cast<std::int64_t>(slot.stream.id));
      one.set_epsilon(slot.epsilon);
    }
  }
  for (std::size_t number = 0; number < slots_.size(); ++number) add_section(shipment, number, batch);
  const std::string payload = compressed(batch.SerializeAsString());
  std::vector<std::string> sealed;
  for (std::size_t at = 0; at < payload.size(); at += kMostPayloadBytes) {
    head_.set_sequence(head_.sequence() + 1);
    frames::Frame frame = head_;
    frame.set_role(static_cast<int>(at + kMostPayloadBytes < payload.size() ? ReleasedRole::kMoreFollows
                                                                            : ReleasedRole::kEndsBatch));
    frame.set_payload(payload.substr(at, kMostPayloadBytes));
    sealed.push_back(seal_frame(std::move(frame)));
  }
  return sealed;
}

}  // namespace sketchcar
