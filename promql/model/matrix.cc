#include "promql/model/matrix.h"

namespace sketchcar {

Row Matrix::row(std::size_t index) const {
  const auto of = [&](const ValueColumn& column) {
    return std::span(column).subspan(index * steps_, steps_);
  };
  return has_intervals_ ? Row{of(values_), of(low_), of(high_)} : Row{of(values_)};
}

void Matrix::reserve(std::size_t rows) {
  labels_.reserve(rows);
  values_.reserve(rows * steps_);
}

void Matrix::clear() {
  has_intervals_ = false;
  doubt = {};
  labels_.clear();
  for (ValueColumn* const column : {&values_, &low_, &high_}) column->clear();
}

std::size_t Matrix::add_row(Labels labels) {
  labels_.push_back(std::move(labels));
  values_.resize(values_.size() + steps_, absent_value());
  if (has_intervals_) {
    low_.resize(values_.size(), absent_value());
    high_.resize(values_.size(), absent_value());
  }
  return labels_.size() - 1;
}

void Matrix::accept(const Labels& labels, const Row& row) {
  if (!row.is_exact()) add_intervals();
  labels_.push_back(labels);
  append(values_, row.values);
  if (has_intervals_) {
    append(low_, row.is_exact() ? row.values : row.low);
    append(high_, row.is_exact() ? row.values : row.high);
  }
}

void Matrix::add_intervals() {
  if (has_intervals_) return;
  has_intervals_ = true;
  low_ = values_;
  high_ = values_;
}

}  // namespace sketchcar
