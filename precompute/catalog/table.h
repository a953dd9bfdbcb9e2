#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "precompute/coverage/progress.h"
#include "precompute/tables/table_cells.h"
#include "precompute/threads/locks.h"

namespace sketchcar {

struct Metric;

/// One planned table, and the record of which of its points are valid.
struct Table {
  explicit Table(const TablePlan& table_plan) : plan(table_plan), cells(make_cells(table_plan)) {}

  /// In `progress`, the point at t stands for [t, t + step), so that neighbours join up.
  TimeRange extent_of(TimeRange points) const {
    return {ceil_to(points.first, plan.step), floor_to(points.last, plan.step) + plan.step - 1};
  }

  const TablePlan plan;                 ///< As first planned; `history` below is the current one.
  mutable FairSharedMutex cells_mutex;  ///< Taken before Catalog::mutex.
  const std::unique_ptr<TableCells> cells;
  std::atomic<std::size_t> bytes{0};
  std::atomic<bool> is_preferred{false};

  // Catalog::mutex guards the rest.
  Millis history = 0;
  Millis lead = 0;  ///< How far past a point its samples may lie, through a negative offset.
  std::vector<std::shared_ptr<Metric>> metrics;
  Progress progress;
  TimeSet saved;  ///< The points that are right in the file of tables.
  Millis swept_at = kStartOfTime;
};

}  // namespace sketchcar
