#include "precompute/global/edge_copy.h"

#include <algorithm>
#include <set>
#include <utility>

namespace sketchcar {
namespace {

Error misfit(std::string_view what) { return make_error(ErrorCode::kCorrupt, "a batch has {}", what); }

void add_blocks(const StreamCopy& copy, const StreamPlan& plan, BatchSection& section) {
  RowIndex numbers;
  for (const Labels& labels : section.rows) numbers.find_or_add(labels);
  std::map<std::size_t, std::size_t> rows_by_number;
  for (std::size_t row = 0; row < copy.cells.size(); ++row) {
    const std::optional<std::size_t> known = numbers.find(copy.cells.labels(row));
    const bool is_numbered = known && section.rows[*known] == copy.cells.labels(row);
    rows_by_number[is_numbered ? *known : section.rows.size()] = row;
    if (!is_numbered) section.rows.push_back(copy.cells.labels(row));
  }
  for (const bool is_final : {true, false}) {
    for (const TimeRange range : (is_final ? copy.final_units : copy.open_units).ranges()) {
      const Grid units = Grid::multiples(plan.length, range);
      for (std::size_t unit = 0; unit < units.count; ++unit) {
        Block& block = section.blocks.emplace_back(Block{units.at(unit), is_final});
        std::size_t previous = 0;
        for (const auto& [number, row] : rows_by_number) {
          const std::string_view cell = copy.cells.cell(row, block.time);
          if (!cell.empty()) append_cell(block.cells, previous, number, cell);
        }
      }
    }
  }
}

void list_origins(const BatchSection& section, const StreamPlan& plan, StreamCopy& copy) {
  TimeSet sent;
  for (const Block& block : section.blocks) sent.add({block.time, block.time + plan.length - 1});
  copy.unlist(section.withdrawn);
  copy.unlist(sent);
  for (const Roster& roster : section.earlier) sent.remove(roster.units);
  Roster& current = copy.rosters.back();
  current.units.add(sent);
  current.origins.insert(current.origins.end(), section.origins.begin(), section.origins.end());
  copy.rosters.insert(copy.rosters.end() - 1, section.earlier.begin(), section.earlier.end());
}

}  // namespace

void StreamCopy::unlist(const TimeSet& units) {
  for (Roster& roster : rosters) roster.units.remove(units);
  const auto is_spent = [](const Roster& roster) { return roster.units.empty(); };
  rosters.erase(std::remove_if(rosters.begin(), rosters.end() - 1, is_spent), rosters.end() - 1);
}

Result<EdgeCopy::Staged> EdgeCopy::stage(const Batch& batch, bool starts_epoch,
                                         const StreamsById& kept) const {
  Staged staged{&batch, starts_epoch};
  std::set<std::uint64_t> seen;
  for (const Batch::Slot& slot : batch.slots) {
    if (!seen.insert(slot.stream).second) return misfit("a stream twice");
  }
  seen.clear();
  for (const BatchSection& section : batch.sections) {
    if (section.slot >= (starts_epoch ? batch.slots.size() : slots_.size()))
      return misfit("an unknown stream");
    const Slot fresh{starts_epoch ? batch.slots[section.slot] : Batch::Slot()};
    const Slot& slot = starts_epoch ? fresh : slots_[section.slot];
    if (!seen.insert(slot.stream.stream).second) return misfit("a stream twice");
    if (section.first_row > slot.rows.size()) return misfit("a gap in its rows");
    const auto plan = kept.find(slot.stream.stream);
    if (plan != kept.end()) RETURN_IF_ERROR(stage_section(section, slot, plan->second, staged));
  }
  return staged;
}

Status EdgeCopy::stage_section(const BatchSection& section, const Slot& slot, const StreamPlan& plan,
                               Staged& staged) const {
  const StreamCopy* copy = staged.starts_epoch ? nullptr : find(slot.stream.stream);
  for (const Block& block : section.blocks) {
    if (block.time % plan.length != 0) return misfit("a unit off its stream's grid");
    if (block.is_delta && (copy == nullptr || !copy->open_units.contains({block.time, block.time}))) {
      return misfit("a delta for a unit that is not open");
    }
    Staged::Change& change = staged.changes.emplace_back(Staged::Change{slot.stream.stream, &block});
    const auto stage_cell = [&](std::size_t row, std::string_view delta) -> Status {
      if (row >= section.first_row + section.rows.size()) return misfit("an unknown row");
      const Labels& labels = row < section.first_row ? slot.rows[row] : section.rows[row - section.first_row];
      const std::optional<std::size_t> held = block.is_delta ? copy->cells.find(labels) : std::nullopt;
      Cell cell = held ? Cell::load(copy->cells.cell(*held, block.time), plan) : Cell();
      RETURN_IF_ERROR(cell.apply(delta, plan));
      RETURN_IF_ERROR(cell.check(plan));
      change.cells.emplace_back(labels, cell.empty() ? "" : cell.stored(plan));
      return {};
    };
    RETURN_IF_ERROR(for_each_cell(block.cells, stage_cell));
  }
  return {};
}

void EdgeCopy::start_epoch(const Batch& batch, const StreamsById& kept) {
  // Groups were kept apart by the old names, so a filter on a new one would miss them.
  if (batch.external_labels != external_labels_) streams_.clear();
  external_labels_ = batch.external_labels;
  for (auto& [id, copy] : streams_) {
    copy.rosters.emplace_back();
    copy.unlist(std::exchange(copy.open_units, {}));
  }
  slots_.clear();
  for (const Batch::Slot& slot : batch.slots) {
    slots_.push_back({slot});
    if (const auto plan = kept.find(slot.stream); plan != kept.end()) {
      streams_.try_emplace(slot.stream, plan->second.length).first->second.epsilon = slot.epsilon;
    }
  }
}

void EdgeCopy::commit(const Staged& staged, const StreamsById& kept) {
  const Batch& batch = *staged.batch;
  if (staged.starts_epoch) start_epoch(batch, kept);
  times_ = batch.times;
  for (const BatchSection& section : batch.sections) {
    Slot& slot = slots_[section.slot];
    slot.rows.resize(section.first_row);
    slot.rows.insert(slot.rows.end(), section.rows.begin(), section.rows.end());
    const auto plan = kept.find(slot.stream.stream);
    if (plan == kept.end()) continue;
    StreamCopy& copy = streams_.try_emplace(plan->first, plan->second.length).first->second;
    copy.epsilon = slot.stream.epsilon;
    copy.final_units.remove(section.withdrawn);
    copy.open_units.remove(section.withdrawn);
    if (section.profile) copy.profile = section.profile;
    list_origins(section, plan->second, copy);
  }
  for (const auto& [stream, block, cells] : staged.changes) {
    StreamCopy& copy = streams_.at(stream);
    const Grid unit{block->time, kept.at(stream).length, 1};
    if (!block->is_delta) copy.cells.clear(unit);
    for (const auto& [labels, bytes] : cells) {
      copy.cells.write(labels, unit, [&bytes](std::size_t, std::string& out) { out += bytes; });
    }
    const TimeRange extent{unit.start, unit.start + unit.step - 1};
    (block->is_final ? copy.open_units : copy.final_units).remove(extent);
    (block->is_final ? copy.final_units : copy.open_units).add(extent);
  }
}

Batch EdgeCopy::as_batch(const StreamsById& kept) const {
  Batch batch{times_, external_labels_};
  std::vector<Slot> slots = slots_;
  for (const auto& [id, copy] : streams_) {
    const auto is_it = [id](const Slot& slot) { return slot.stream.stream == id; };
    if (std::ranges::none_of(slots_, is_it)) slots.push_back({{id, copy.epsilon}});
  }
  for (Slot& slot : slots) {
    // Rows beyond the edge's own are overwritten as it numbers more.
    BatchSection& section =
        batch.sections.emplace_back(BatchSection{batch.slots.size(), 0, std::move(slot.rows)});
    batch.slots.push_back(slot.stream);
    if (const StreamCopy* copy = find(slot.stream.stream)) {
      section.profile = copy->profile;
      section.origins = copy->rosters.back().origins;
      section.earlier.assign(copy->rosters.begin(), copy->rosters.end() - 1);
      add_blocks(*copy, kept.at(slot.stream.stream), section);
    }
  }
  return batch;
}

void EdgeCopy::retain(const StreamsById& kept, Millis now) {
  std::erase_if(streams_, [&kept](const auto& stream) { return !kept.contains(stream.first); });
  for (auto& [id, copy] : streams_) {
    const StreamPlan& plan = kept.at(id);
    const Millis oldest = floor_to(now - plan.history, plan.length);
    copy.final_units.remove({kStartOfTime, oldest - 1});
    copy.open_units.remove({kStartOfTime, oldest - 1});
    copy.unlist(TimeSet(TimeRange{kStartOfTime, oldest - 1}));
    copy.cells.drop_before(oldest);
  }
}

std::size_t EdgeCopy::memory_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [id, copy] : streams_) {
    bytes += copy.cells.memory_bytes();
    for (const Roster& roster : copy.rosters) bytes += roster.origins.capacity() * sizeof(std::uint64_t);
  }
  for (const Slot& slot : slots_) bytes += slot.rows.capacity() * sizeof(Labels);
  return bytes;
}

}  // namespace sketchcar
