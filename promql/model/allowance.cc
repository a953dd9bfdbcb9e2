#include "promql/model/allowance.h"

namespace sketchcar {

bool QueryBudget::take(std::size_t bytes) {
  std::size_t taken = taken_;
  while (bytes <= bytes_ - taken) {
    if (taken_.compare_exchange_weak(taken, taken + bytes)) return true;
  }
  return false;
}

Allowance::~Allowance() {
  if (taken_ > 0) budget_->give_back(taken_);
}

const Status& Allowance::check() {
  if (status_.ok() && is_overdue_ && is_overdue_()) {
    status_ = Error{ErrorCode::kTimeout, "query timed out in expression evaluation"};
  }
  return status_;
}

const Status& Allowance::check_points(std::size_t rows, std::size_t steps) {
  if (status_.ok() && steps > 0 && rows > max_points_ / steps) {
    status_ = make_error(ErrorCode::kTooLarge,
                         "the query would hold more than {} points at once, which is limits.max_points",
                         max_points_);
  }
  return check();
}

const Status& Allowance::keep(std::size_t bytes) {
  if (status_.ok() && !try_hold(held_ + bytes)) refuse(held_ + bytes);
  return status_;
}

bool Allowance::try_hold(std::size_t bytes) {
  if (budget_ != nullptr && bytes > kFreeBytes + taken_) {
    if (!budget_->take(bytes - kFreeBytes - taken_)) return false;
    taken_ = bytes - kFreeBytes;
  }
  held_ = bytes;
  return true;
}

void Allowance::refuse(std::size_t bytes) {
  const bool would_fit_alone = bytes - kFreeBytes <= budget_->bytes();
  status_ =
      make_error(would_fit_alone ? ErrorCode::kUnavailable : ErrorCode::kTooLarge,
                 "{} more than the {} MiB that storage.memory_limit allows for queries",
                 would_fit_alone ? "the queries under way need" : "the query needs", budget_->bytes() >> 20);
}

Claim::~Claim() {
  if (allowance_ != nullptr) allowance_->held_ -= bytes_;
}

bool Claim::try_resize(std::size_t bytes) {
  if (allowance_ != nullptr && !allowance_->try_hold(allowance_->held_ - bytes_ + bytes)) return false;
  bytes_ = bytes;
  return true;
}

Status Claim::resize(std::size_t bytes) {
  if (allowance_ == nullptr) return {};
  if (!allowance_->is_spent() && !try_resize(bytes)) allowance_->refuse(allowance_->held_ - bytes_ + bytes);
  return allowance_->check();
}

Status Claim::resize_for(std::size_t rows, std::size_t steps) {
  if (allowance_ != nullptr) RETURN_IF_ERROR(allowance_->check_points(rows, steps));
  return resize(bytes_of(rows, 2 * steps));
}

std::size_t bytes_of(std::size_t rows, std::size_t steps) {
  constexpr std::size_t kBytesPerRow = 128;
  return rows * (kBytesPerRow + steps * sizeof(double));
}

std::size_t bytes_of(const Matrix& matrix) {
  return bytes_of(matrix.rows(), matrix.steps() * (matrix.is_exact() ? 1 : 3));
}

}  // namespace sketchcar
