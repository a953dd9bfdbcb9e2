#include "promql/model/allowance.h"

#include <chrono>
#include <thread>

namespace sketchcar {

bool QueryBudget::take(std::size_t bytes, bool may_use_reserve) {
  const std::size_t limit = bytes_ + (may_use_reserve ? reserve_bytes_ : 0);
  std::size_t taken = taken_;
  while (taken <= limit && bytes <= limit - taken) {
    if (taken_.compare_exchange_weak(taken, taken + bytes)) return true;
  }
  return false;
}

// Polling keeps give_back(), which every request calls, free of locks.
bool QueryBudget::take_patiently(std::size_t bytes, bool may_use_reserve) {
  constexpr std::chrono::milliseconds kLongestPause(50);
  if (take(bytes, may_use_reserve)) return true;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  bool is_taken = false;
  ++waiters_;
  for (std::chrono::milliseconds pause(1); !is_taken && std::chrono::steady_clock::now() < deadline;) {
    std::this_thread::sleep_for(pause);
    pause = std::min(2 * pause, kLongestPause);
    is_taken = take(bytes, may_use_reserve);
  }
  --waiters_;
  return is_taken;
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

const Status& Allowance::keep_labels(std::size_t bytes) {
  constexpr std::size_t kOrdinaryBytes = 256;
  constexpr std::size_t kCopies = 4;  // Grouping and matching copy labels into keys and results.
  return bytes > kOrdinaryBytes ? keep(kCopies * (bytes - kOrdinaryBytes)) : status_;
}

bool Allowance::try_hold(std::size_t bytes) {
  if (budget_ != nullptr && bytes > taken_) {
    const std::size_t more = bytes - taken_;
    if (!(bytes <= kSmallBytes ? budget_->take_patiently(more, true) : budget_->take(more))) return false;
    taken_ = bytes;
  }
  held_ = bytes;
  return true;
}

void Allowance::refuse(std::size_t bytes) {
  // Even alone, it has its own connection and parse tree beside it.
  const bool would_fit_alone = bytes <= std::max(budget_->bytes() - budget_->bytes() / 32, kSmallBytes);
  if (would_fit_alone) budget_->note_refusal();
  status_ =
      make_error(would_fit_alone ? ErrorCode::kUnavailable : ErrorCode::kTooLarge,
                 "{} more than the {} MiB that storage.memory_limit leaves for requests",
                 would_fit_alone ? "the requests under way need" : "the query needs", budget_->bytes() >> 20);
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
