#include "precompute/global/outbound_stream.h"

#include "precompute/global/gate.h"

namespace sketchcar {
namespace {

/// What a block costs beyond its cells, so that a backlog of empty units is also cut into batches.
constexpr std::ptrdiff_t kBlockOverhead = 64;

std::vector<TimeRange> newest_first(const TimeSet& times) {
  return {times.ranges().rbegin(), times.ranges().rend()};
}

bool is_news(const StreamProfile& seen, const std::optional<StreamProfile>& reported) {
  const auto is_apart = [](double a, double b) { return a > 1.5 * b || b > 1.5 * a; };
  if (!reported || (seen.smallest > 0) != (reported->smallest > 0)) return true;
  return is_apart(seen.groups, reported->groups) || is_apart(seen.l1, reported->l1) ||
         (seen.smallest > 0 && is_apart(seen.smallest, reported->smallest));
}

}  // namespace

bool OutboundStream::attach() {
  const std::shared_ptr<const PlanInForce> plan = catalog_.current_plan();
  const auto found =
      std::ranges::find(plan->tables, id_, [](const auto& table) { return table->plan.stream; });
  const std::shared_ptr<Table> table = found != plan->tables.end() ? *found : nullptr;
  if (table != table_) vouched_ = {};
  table_ = table;
  return table_ != nullptr;
}

BatchSection OutboundStream::check(UnitBuilder& builder, Check& check) {
  BatchSection section{.first_row = rows_.size()};
  if (!attach() || check.times.front == kStartOfTime) {
    for (const auto& [time, cells] : open_) section.withdrawn.add(extent_of(time));
    open_.clear();
    return section;
  }
  {
    const std::lock_guard lock(catalog_.mutex);
    // Units that have merely aged out of the edge's buffer stay good.
    vouched_.remove({kStartOfTime, floor_to(catalog_.stream.watermark() - table_->history, plan_.length) +
                                       plan_.length - 1});
    section.withdrawn = withdrawing_ = vouched_.without(table_->progress.built);
    vouched_.add(table_->progress.built);
    if (!inherited_) inherited_ = table_->progress.built;
  }
  add_final_units(builder, check, section);
  add_open_units(builder, check, section);
  return section;
}

void OutboundStream::add_final_units(UnitBuilder& builder, Check& check, BatchSection& section) {
  std::unique_lock lock(catalog_.mutex);
  const TimeSet due = table_->progress.left_of(
      table_->extent_of({check.times.front - table_->history, check.settled_until - table_->lead}));
  // As maintenance does before it builds, so that writers look for what they spoil.
  catalog_.derived_until = std::max(catalog_.derived_until, check.settled_until);
  lock.unlock();
  for (const TimeRange range : newest_first(due)) {
    const Grid units = Grid::multiples(plan_.length, range);
    for (const TimeRange times : newest_first(builder.buildable(units))) {
      for (Grid run = units.within(times); run.count > 0;) {
        // The newest unit goes whatever it costs, so that one stream's backlog holds up no other's present.
        const bool is_spent = check.bytes_left <= 0;
        check.has_backlog |= is_spent;
        if (is_spent && !section.blocks.empty()) return;
        const std::size_t count = std::min(run.count, is_spent ? 1 : builder.batch_size());
        run.count -= count;
        add_final_run(builder, run.slice(run.count, count), check, section);
      }
    }
  }
}

void OutboundStream::add_final_run(UnitBuilder& builder, const Grid& run, Check& check,
                                   BatchSection& section) {
  const TimeRange extent = table_->extent_of(run.span());
  std::unique_lock lock(catalog_.mutex);
  table_->progress.claimed.add(extent);
  lock.unlock();
  Result<std::vector<Unit>> units = builder.build(run);
  if (!units.ok()) {
    lock.lock();
    if (units.error().code != ErrorCode::kNotCovered)
      table_->progress.failed.add(table_->progress.claimed.clipped(extent));
    table_->progress.claimed.remove(extent);
    return;
  }
  for (Unit& unit : *units) {
    check.bytes_left -= kBlockOverhead + static_cast<std::ptrdiff_t>(add_block(unit, true, 0, section));
  }
  vouched_.add(extent);
  withdrawing_.remove(extent);
}

void OutboundStream::add_open_units(UnitBuilder& builder, const Check& check, BatchSection& section) {
  const bool is_window = plan_.kind != StreamKind::kPoints;
  const Millis last = is_window ? ceil_to(check.times.until, plan_.length) : check.times.until;
  Grid units = Grid::multiples(plan_.length, {check.settled_until - table_->lead + 1, last});
  if (is_window && plan_.sketch.family == Family::kKll) units.count = 0;  // It cannot subtract.

  std::set<Millis> current;
  TimeSet buildable = units.count > 0 ? builder.buildable(units) : TimeSet();
  {
    // A stream that restarts with a backlog moves back, and what is final must not be opened again.
    const std::lock_guard lock(catalog_.mutex);
    buildable.remove(table_->progress.built);
  }
  for (const TimeRange times : buildable.ranges()) {
    const Grid run = units.within(times);
    if (run.count == 0) continue;
    Result<std::vector<Unit>> built = builder.build(run);
    if (!built.ok()) continue;
    for (Unit& unit : *built) {
      current.insert(unit.time);
      add_block(unit, false, is_window && unit.time > check.times.front ? epsilon_ : 0, section);
    }
  }
  std::erase_if(open_, [&](const auto& unit) {
    if (!current.contains(unit.first)) section.withdrawn.add(extent_of(unit.first));
    return !current.contains(unit.first);
  });
}

std::size_t OutboundStream::add_block(Unit& unit, bool is_final, double epsilon, BatchSection& section) {
  std::vector<const Cell*> cells(rows_.size());
  for (auto& [labels, cell] : unit.cells) {
    if (epsilon > 0 && is_gated(cell.pane(), plan_)) cell.trim_for_gate(plan_.parts);
    const std::size_t row = rows_.find_or_add(labels);
    if (row == cells.size()) {
      cells.emplace_back();
      section.rows.push_back(labels);
    }
    cells[row] = &cell;
  }

  Block block{.time = unit.time, .is_final = is_final, .is_delta = open_.contains(unit.time)};
  std::vector<std::string>& copies = open_[unit.time];
  copies.resize(cells.size());
  const Cell nothing;
  std::size_t previous_row = 0;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (cells[row] == nullptr && copies[row].empty()) continue;
    const Cell& now = cells[row] != nullptr ? *cells[row] : nothing;
    const Cell copy = Cell::load(copies[row], plan_);
    if (!must_send(copy, now, plan_, epsilon)) continue;
    append_cell(block.cells, previous_row, row, now.delta_from(copy, plan_));
    if (!is_final) copies[row] = now.stored(plan_);
  }
  if (is_final) open_.erase(unit.time);

  // A whole window says more about the data than the start of the next.
  if (unit.profile && (is_final ? unit.time > profiled_at_ : profiled_at_ == kStartOfTime)) {
    if (is_final) profiled_at_ = unit.time;
    if (is_news(*unit.profile, reported_)) section.profile = reported_ = unit.profile;
  }
  const std::size_t bytes = block.cells.size();
  if (is_final || !block.is_delta || bytes > 0) section.blocks.push_back(std::move(block));
  return bytes;
}

void OutboundStream::acknowledge() {
  vouched_.remove(withdrawing_);
  withdrawing_ = {};
  if (table_ == nullptr) return;
  const std::lock_guard lock(catalog_.mutex);
  if (!table_->progress.claimed.empty()) ++catalog_.revision;  // Their samples may go now.
  table_->progress.commit(true);
}

void OutboundStream::restart() {
  rows_ = {};
  open_.clear();
  reported_.reset();
  profiled_at_ = kStartOfTime;
  inherited_.reset();
  withdrawing_ = {};
  if (table_ == nullptr) return;
  const std::lock_guard lock(catalog_.mutex);
  table_->progress.claimed = {};
}

bool OutboundStream::reconcile(const TimeSet& held) {
  if (table_ == nullptr || !inherited_) return false;
  const TimeSet lacking = inherited_->without(held);
  if (lacking.empty()) return false;
  inherited_->remove(lacking);
  const std::lock_guard lock(catalog_.mutex);
  table_->progress.built.remove(lacking);
  // Another replica of the hub may hold them, and they are as good as they were.
  vouched_.remove(lacking);
  ++catalog_.revision;
  return true;
}

}  // namespace sketchcar
