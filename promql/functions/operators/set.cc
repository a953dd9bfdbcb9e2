// and, or and unless. They ask only whether a value is present, which no interval leaves open.

#include "promql/functions/group_index.h"
#include "promql/functions/operators/matching.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// The steps at which one side has any series, for each key.
class Occupancy {
 public:
  Occupancy(const Matrix& side, const VectorMatching& matching) : index_(matching), keys_(side.steps()) {
    std::vector<std::size_t> sizes;
    for (std::size_t row = 0; row < side.rows(); ++row) {
      const std::size_t key = index_.add(side.labels(row));
      if (key == keys_.rows()) {
        keys_.add_row({});
        sizes.push_back(0);
      }
      overlay(side.row(row).values, keys_.values(key));
      delta_ = std::max(delta_, union_bound(side.doubt.delta, ++sizes[key]));
    }
    vacant_ = keys_.add_row({});
    delta_ = std::max(delta_, side.doubt.delta);
  }

  /// Removes the values of `matrix` whose key is occupied at their step, or else those whose key is not.
  void remove_from(Matrix& matrix, bool where_occupied) {
    matrix.doubt.delta += delta_;
    for (std::size_t row = 0; row < matrix.rows(); ++row) {
      const std::span<const double> key = keys_.values(index_.find(matrix.labels(row)).value_or(vacant_));
      const auto remove = [key, where_occupied](std::span<double> column) {
        for (std::size_t step = 0; step < column.size(); ++step) {
          column[step] = is_absent(key[step]) == where_occupied ? column[step] : absent_value();
        }
      };
      remove(matrix.values(row));
      if (matrix.is_exact()) continue;
      remove(matrix.low(row));
      remove(matrix.high(row));
    }
  }

 private:
  GroupIndex index_;
  Matrix keys_;
  std::size_t vacant_ = 0;
  double delta_ = 0;
};

}  // namespace

Result<Matrix> apply_set_operator(const Binary& binary, Matrix left, Matrix right) {
  if (binary.op != BinaryOp::kOr) {
    Occupancy(right, binary.matching).remove_from(left, binary.op == BinaryOp::kUnless);
    return left;
  }
  Occupancy(left, binary.matching).remove_from(right, true);
  left.doubt = {std::max(left.doubt.rank, right.doubt.rank), right.doubt.delta};
  for (std::size_t row = 0; row < right.rows(); ++row) {
    if (left.doubt.delta > 0 || has_values(right.values(row))) left.accept(right.labels(row), right.row(row));
  }
  return merge_duplicates(std::move(left));
}

}  // namespace sketchcar
