#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/family.h"
#include "promql/model/guarantee.h"
#include "promql/model/window_summary.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// The panes of one metric. Pane k of a level is the window (k * length, (k + 1) * length].
struct PanePlan {
  std::vector<Millis> lengths;  ///< Finest first; each is a multiple of the one before.
  SummaryParts parts = 0;
  double sketch_alpha = 0;  ///< Above 0, each pane also has a DDSketch of this relative error.
  friend bool operator==(const PanePlan&, const PanePlan&) = default;
};

/// A metric that planned queries read. Every metric's samples are kept, planned or not.
struct MetricPlan {
  std::string name;
  Millis history = 0;  ///< How far before the watermark lies the oldest sample that those queries read.
  std::optional<PanePlan> panes;
  bool prefers_panes = false;  ///< Range functions use panes even where samples would be quicker.
};

/// What a table's cells are. Each family uses only its own parameters.
struct SketchParams {
  Family family = Family::kExact;
  double alpha = 0;             ///< DDSketch.
  std::uint32_t k = 0;          ///< KLL and Theta.
  std::uint32_t precision = 0;  ///< HyperLogLog and Hydra: each has 2^precision registers.
  std::uint32_t width = 0;      ///< Count-Min, Count-Sketch and Hydra, like the next two.
  std::uint32_t depth = 0;
  std::uint32_t heavy_keys = 0;  ///< How many of the largest keys each cell names; 0 to name them all.
  double delta = 0;              ///< The chance of a miss for which intervals are drawn.
  std::uint64_t seed = 0;
  friend bool operator==(const SketchParams&, const SketchParams&) = default;
};

/// The value of one expression at each multiple of `step`.
struct TablePlan {
  ExprPtr expr;
  Millis step = 0;
  Millis history = 0;
  SketchParams sketch;
  bool is_preferred = false;  ///< A sketch that answers even where an exact table could.
};

/// Equal for table plans whose cells mean the same. Saved tables hold this text.
std::string table_identity(const TablePlan& plan);

struct PlannedQuery {
  std::string text;  ///< As configured.
  std::string origin;
  ExprPtr expr;  ///< Null if it does not parse.
  AccuracyTarget target;
  std::optional<Error> why_forwarded;
};

/// What the store is to precompute, and the queries that it is for.
struct Plan {
  std::vector<MetricPlan> metrics;
  std::vector<TablePlan> tables;
  std::vector<PlannedQuery> queries;
  AccuracyTarget default_target;
};

}  // namespace sketchcar
