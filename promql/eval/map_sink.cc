#include "promql/eval/map_sink.h"

#include <algorithm>

#include "promql/functions/rows.h"

namespace sketchcar {

MapSink::MapSink(const Operation& operation, const Binary* binary, std::vector<Matrix> operands,
                 std::size_t mapped, bool drops_name, RowSink& next)
    : operation_(operation),
      binary_(binary),
      drops_name_(drops_name),
      first_operands_(operands),
      operands_(std::move(operands)),
      mapped_(mapped),
      next_(next) {
  if (binary != nullptr && operands_[1 - mapped].is_exact())
    operator_.emplace(*binary, operands_[mapped].steps(), /*keeps_right=*/mapped == 1);
}

std::optional<Row> MapSink::apply(const Row& row) {
  if (!status_.ok()) return std::nullopt;
  if (operator_ && row.is_exact()) {
    const Row scalar = operands_[1 - mapped_].row(0);
    return *(mapped_ == 0 ? (*operator_)(row, scalar) : (*operator_)(scalar, row));
  }
  Matrix& one_row = operands_[mapped_];
  one_row.clear();
  one_row.accept({}, row);
  Result<Matrix> result = operation_(operands_);
  status_ = result.ok() ? check_intervals(*result) : result.error();
  if (!status_.ok()) return std::nullopt;
  return (one_row = *std::move(result)).row(0);
}

void MapSink::accept(const Labels& labels, const Row& row) {
  if (const std::optional<Row> result = apply(row))
    next_.accept(drops_name_ ? labels.without_name() : labels, *result);
}

GroupSink* MapSink::by_group() {
  next_groups_ = next_.by_group();
  return next_groups_ != nullptr && std::ranges::count(grouping().labels, kNameLabel) == 0 ? this : nullptr;
}

void MapSink::accept_in(const KnownGroup& group, const Row& row) {
  if (const std::optional<Row> result = apply(row)) next_groups_->accept_in(group, *result);
}

std::unique_ptr<GroupSink> MapSink::fork() const {
  if (!std::ranges::all_of(first_operands_, &Matrix::is_exact)) return nullptr;
  auto forked = std::make_unique<MapSink>(operation_, binary_, first_operands_, mapped_, drops_name_, next_);
  forked->own_next_ = next_groups_->fork();
  forked->next_groups_ = forked->own_next_.get();
  return forked->own_next_ ? std::move(forked) : nullptr;
}

void MapSink::merge(GroupSink& forked) {
  const auto& other = dynamic_cast<MapSink&>(forked);
  if (status_.ok()) status_ = other.status_;
  next_groups_->merge(*other.own_next_);
}

Result<Doubt> MapSink::doubt(Doubt inner) {
  RETURN_IF_ERROR(status_);
  operands_[mapped_].clear();
  operands_[mapped_].doubt = inner;
  ASSIGN_OR_RETURN(const Matrix no_rows, operation_(operands_));
  return no_rows.doubt;
}

}  // namespace sketchcar
