#include "precompute/global/released/reader.h"

#include "precompute/files/parse_message.h"
#include "precompute/sketches/packing.h"
#include "precompute/tables/table_view.h"

namespace sketchcar {
namespace {

using UnitCells = std::map<std::size_t, Cell>;

Error misfit(std::string_view what) { return make_error(ErrorCode::kCorrupt, "a batch has {}", what); }

bool is_time(std::int64_t time) { return time >= kStartOfTime && time <= kEndOfTime; }

Status apply_block(const frames::Block& block, const PartPlan& plan, std::size_t rows, UnitCells& cells) {
  std::size_t row = 0;
  for (ByteReader in(block.cells()); in.remaining() > 0;) {
    row += in.varint();
    const std::string_view delta = read_text(in);
    if (!in.ok() || row >= rows) return misfit("an unknown row");
    RETURN_IF_ERROR(cells[row].apply(delta, plan));
    RETURN_IF_ERROR(cells[row].check(plan));
  }
  return {};
}

Piece piece_of(const PartPlan& plan, Millis time, const UnitCells& cells, std::span<const Labels> rows) {
  Piece piece{{time, plan.length, 1}, Matrix(1), {}, plan.sketch};
  for (const auto& [row, cell] : cells) {
    if (cell.empty() || row >= rows.size()) continue;
    if (plan.kind != PartKind::kPoints) {
      piece.cells.push_back({rows[row], {cell.stored(plan)}});
    } else if (plan.sketch.family != Family::kExact) {
      piece.cells.push_back({rows[row], {cell.sketch}});
    } else {
      piece.values.values(piece.values.add_row(rows[row]))[0] = cell.value();
    }
  }
  return piece;
}

}  // namespace

Result<std::vector<StreamUpdate>> ReleasedReader::read(const frames::Frame& frame,
                                                       const ReleasedStreams& known) {
  const bool is_checkpoint = frame.role() == static_cast<int>(ReleasedRole::kCheckpoint);
  const bool continues =
      frame.epoch() == epoch_ && frame.instance() == instance_ && sequence_ > 0 && !is_checkpoint;
  if (continues && frame.sequence() <= sequence_) return std::vector<StreamUpdate>();
  const bool starts = is_checkpoint || (frame.epoch() > epoch_ && frame.sequence() == 1);
  if (!starts && !(continues && frame.sequence() == sequence_ + 1))
    return Error{ErrorCode::kNotCovered, "the frame is out of its turn"};
  if (starts) {
    batches_ = 0;
    payload_.clear();
  }
  epoch_ = frame.epoch();
  instance_ = frame.instance();
  sequence_ = 0;
  payload_ += frame.payload();
  if (payload_.size() > kMostMessageBytes) return misfit("too many bytes");
  std::vector<StreamUpdate> updates;
  if (frame.role() != static_cast<int>(ReleasedRole::kMoreFollows)) {
    ASSIGN_OR_RETURN(updates, read_batch(std::exchange(payload_, {}), known));
  }
  sequence_ = frame.sequence();
  return updates;
}

std::vector<std::uint64_t> ReleasedReader::stream_ids() const {
  std::vector<std::uint64_t> ids(slots_.size());
  std::ranges::transform(slots_, ids.begin(), &Slot::id);
  return ids;
}

PartPlan ReleasedReader::as_held(PartPlan stream) const {
  if (stream.kind != PartKind::kSketchWindows) stream.expr = keeping_apart(stream.expr, external_names_);
  stream.is_released = true;
  return stream;
}

Status ReleasedReader::read_rows(const frames::Section& section, Slot& slot) {
  if (static_cast<std::size_t>(section.first_row()) > slot.rows.size()) return misfit("a gap in its rows");
  slot.rows.resize(static_cast<std::size_t>(section.first_row()));
  for (const frames::Row& row : section.rows()) {
    const auto& texts = row.labels();
    std::vector<Label> pairs;
    for (int i = 0; i < texts.size(); i += 2) {
      if (i + 1 == texts.size() || (i > 0 && texts[i] <= texts[i - 2])) return misfit("labels out of order");
      pairs.push_back({texts[i], texts[i + 1]});
    }
    const Labels labels(pairs);
    for (const std::string& name : external_names_) {
      const std::string_view value = labels.get(name);
      if (site_.labels.get(name).empty()) site_.labels = site_.labels.with(name, value);
      if (!value.empty() && site_.labels.get(name) != value) site_.own_values[name];
    }
    slot.rows.push_back(labels.dropping(replica_labels_));
  }
  return {};
}

Result<std::vector<StreamUpdate>> ReleasedReader::read_batch(std::string_view payload,
                                                             const ReleasedStreams& known) {
  ASSIGN_OR_RETURN(const std::string plain, decompressed(payload));
  ASSIGN_OR_RETURN(const auto batch, parse_message<frames::Batch>(plain));
  if (!is_time(batch.front()) || !is_time(batch.highest()) || !is_time(batch.until()))
    return misfit("an impossible time");
  if (batches_++ == 0) {
    external_names_.assign(batch.external_labels().begin(), batch.external_labels().end());
    slots_.clear();
    for (const frames::Slot& slot : batch.slots()) {
      if (!(slot.epsilon() >= 0 && slot.epsilon() < 1)) return misfit("an impossible epsilon");
      slots_.push_back({static_cast<std::uint64_t>(slot.stream_id()), slot.epsilon()});
    }
  }
  std::vector<StreamUpdate> updates;
  for (const frames::Section& section : batch.sections()) {
    if (static_cast<std::size_t>(section.slot()) >= slots_.size()) return misfit("an unknown stream");
    Slot& slot = slots_[static_cast<std::size_t>(section.slot())];
    RETURN_IF_ERROR(read_rows(section, slot));
    if (!known.contains(slot.id)) continue;
    const PartPlan plan = as_held(known.at(slot.id));
    const TimeSet withdrawn = read_times(section.withdrawn());
    if (!withdrawn.empty()) updates.push_back({.plan = plan, .withdrawn = withdrawn});
    std::erase_if(slot.open_units,
                  [&](const auto& unit) { return withdrawn.contains({unit.first, unit.first}); });
    for (const frames::Block& block : section.blocks()) {
      if (!is_time(block.time()) || block.time() % plan.length != 0)
        return misfit("a unit off its stream's grid");
      UnitCells& cells = slot.open_units[block.time()];
      if ((block.flags() & kDeltaBlock) == 0) cells.clear();
      RETURN_IF_ERROR(apply_block(block, plan, slot.rows.size(), cells));
      if ((block.flags() & kFinalBlock) == 0) continue;
      updates.push_back({plan, piece_of(plan, block.time(), cells, slot.rows)});
      slot.open_units.erase(block.time());
    }
  }
  // Each batch says how far all the open units now reach.
  for (const Slot& slot : slots_) {
    for (const auto& [time, cells] : slot.open_units) {
      if (!known.contains(slot.id)) continue;
      const PartPlan plan = as_held(known.at(slot.id));
      const bool is_gated = plan.kind != PartKind::kPoints && time > batch.front();
      updates.push_back({plan, piece_of(plan, time, cells, slot.rows),
                         OpenState{batch.front(), batch.front() + batch.highest(),
                                   batch.front() + batch.until(), is_gated ? slot.epsilon : 0}});
    }
  }
  return updates;
}

}  // namespace sketchcar
