#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>

#include "promql/eval/evaluator.h"
#include "promql/model/allowance.h"
#include "promql/model/matrix.h"
#include "promql/model/result.h"

namespace sketchcar {

/// Gathers the bodies of successful `query_range` replies, each for a part of one grid, into one Matrix.
class RangeReplies {
 public:
  /// The matrix counts against `allowance`, which may be null, for as long as this lives.
  RangeReplies(const Grid& grid, std::size_t max_points, Allowance* allowance = nullptr)
      : grid_(grid), max_points_(max_points), matrix_(grid.count), claim_(allowance) {}

  /// Fails with kUnsupported on native histograms and on warnings, which only the whole query's own reply
  /// can carry faithfully; with kTooLarge past `max_points`; as a Claim does; and with kCorrupt on anything
  /// unexpected.
  Status add(std::string_view json);
  /// From now on `answer`, which must outlive this, gets the warnings, the infos and the native histograms.
  void keep_rest_in(Answer& answer) { answer_ = &answer; }

  Matrix take() && { return std::move(matrix_); }

 private:
  class Reader;

  Status add_with_histograms(std::string_view json);

  Grid grid_;
  std::size_t max_points_;
  Matrix matrix_;
  Claim claim_;
  Answer* answer_ = nullptr;
  std::shared_ptr<HistogramPool> histograms_;
  absl::flat_hash_map<Labels, std::size_t> rows_;
};

}  // namespace sketchcar
