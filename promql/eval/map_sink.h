#pragma once

#include <functional>
#include <memory>

#include "promql/functions/group_sink.h"
#include "promql/functions/operators/row_operator.h"
#include "promql/model/result.h"

namespace sketchcar {

/// Computes a node from its operands, and may consume them.
using Operation = std::function<Result<Matrix>(std::span<Matrix> operands)>;

/// Applies an operation to the rows of one operand, one at a time, so that they are not held whole.
class MapSink final : public RowSink, public GroupSink {
 public:
  /// Requires an operation that changes each value of operand `mapped` by itself, consumes no other, and is
  /// safe on any thread. If it drops the metric name, that must be the same in all rows.
  /// `binary` may be given where the operation is just that operator, which then needs no copy of a row.
  MapSink(const Operation& operation, const Binary* binary, std::vector<Matrix> operands, std::size_t mapped,
          bool drops_name, RowSink& next);

  void accept(const Labels& labels, const Row& row) override;
  void expect(std::size_t rows) override { next_.expect(rows); }
  GroupSink* by_group() override;
  /// The doubt of the rows passed on, from that of the rows accepted. Fails where the operation would have.
  Result<Doubt> doubt(Doubt inner);

 private:
  const Grouping& grouping() const override { return next_groups_->grouping(); }
  std::size_t expect_groups(const std::deque<KnownGroup>& groups) override {
    return next_groups_->expect_groups(groups);
  }
  void accept_in(const KnownGroup& group, const Row& row) override;
  std::unique_ptr<GroupSink> fork() const override;
  void merge(GroupSink& forked) override;

  /// Nothing once the operation has failed.
  std::optional<Row> apply(const Row& row);

  const Operation& operation_;
  const Binary* const binary_;
  std::optional<RowOperator> operator_;
  const bool drops_name_;
  const std::vector<Matrix> first_operands_;  // What a fork starts from, while `operands_` are in use.
  std::vector<Matrix> operands_;
  const std::size_t mapped_;
  RowSink& next_;
  GroupSink* next_groups_ = nullptr;
  std::unique_ptr<GroupSink> own_next_;  // In a fork.
  Status status_;
};

}  // namespace sketchcar
