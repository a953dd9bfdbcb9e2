#pragma once

#include <atomic>
#include <functional>

#include "promql/model/matrix.h"
#include "promql/model/result.h"

namespace sketchcar {

/// The memory that all the requests under way may take together. Safe on any thread.
///
/// Beyond bytes() lies a reserve for small needs, so that those are met however many large ones there are.
class QueryBudget {
 public:
  explicit QueryBudget(std::size_t bytes, std::size_t reserve_bytes = 4 << 20)
      : bytes_(bytes), reserve_bytes_(reserve_bytes) {}

  std::size_t bytes() const { return bytes_; }
  std::size_t reserve_bytes() const { return reserve_bytes_; }
  /// What is taken stays taken, though it may no longer fit.
  void resize(std::size_t bytes) { bytes_ = bytes; }

  /// Takes all of `bytes` or none.
  bool take(std::size_t bytes, bool may_use_reserve = false);
  /// As take(), but gives others a few seconds to make room.
  bool take_patiently(std::size_t bytes, bool may_use_reserve);
  /// Whether someone waits in take_patiently().
  bool is_awaited() const { return waiters_ > 0; }
  /// A query has failed for want of what others hold.
  void note_refusal() { has_refused_ = true; }
  /// Whether one has since this was last called.
  bool take_refusals() { return has_refused_.exchange(false); }
  /// For memory that is in use already.
  void take_regardless(std::size_t bytes) { taken_ += bytes; }
  void give_back(std::size_t bytes) { taken_ -= bytes; }

 private:
  std::atomic<std::size_t> bytes_;
  const std::size_t reserve_bytes_;
  std::atomic<std::size_t> taken_ = 0;
  std::atomic<int> waiters_ = 0;
  std::atomic<bool> has_refused_ = false;
};

/// The time and memory that one query may take. Once it is past a limit it is spent for good, so work may
/// simply stop, and leave the failure to be reported further up. For one thread.
///
/// It keeps the most that it has needed of the budget until it is destroyed.
class Allowance {
 public:
  /// A query that needs no more may use the budget's reserve, and waits for room.
  static constexpr std::size_t kSmallBytes = 512 << 10;

  /// `is_overdue` may be empty and `budget` null. The budget must outlive this.
  Allowance(std::size_t max_points, std::function<bool()> is_overdue, QueryBudget* budget)
      : max_points_(max_points), is_overdue_(std::move(is_overdue)), budget_(budget) {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  std::size_t max_points() const { return max_points_; }
  bool is_spent() const { return !status_.ok(); }
  /// Reads the clock. Fails with kTimeout, or with whatever spent it earlier.
  const Status& check();
  /// As check(), and fails with kTooLarge if one result may not have so many points.
  const Status& check_points(std::size_t rows, std::size_t steps);
  /// Counts `bytes` more until it is destroyed. Fails as Claim::resize() does.
  const Status& keep(std::size_t bytes);
  /// Before a label set of about `bytes` is made whose text the query chooses. Counts what bytes_of() does
  /// not.
  const Status& keep_labels(std::size_t bytes);

 private:
  friend class Claim;
  bool try_hold(std::size_t bytes);
  void refuse(std::size_t bytes);

  const std::size_t max_points_;
  const std::function<bool()> is_overdue_;
  QueryBudget* const budget_;
  std::size_t held_ = 0;
  std::size_t taken_ = 0;
  Status status_;
};

/// Memory that counts against an Allowance for as long as this lives. With none, everything is allowed.
class Claim {
 public:
  explicit Claim(Allowance* allowance) : allowance_(allowance) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  /// Fails with kTooLarge if the query alone would pass the budget, with kUnavailable if other queries have
  /// the room that it needs, and as Allowance::check() does.
  Status resize(std::size_t bytes);
  Status add(std::size_t bytes) { return resize(bytes_ + bytes); }
  /// For a matrix that is being built, which has two copies of itself whenever it moves. Checks its points.
  Status resize_for(std::size_t rows, std::size_t steps);
  /// For memory that the query can do without: a refusal does not spend the allowance.
  bool try_resize(std::size_t bytes);

 private:
  Allowance* const allowance_;
  std::size_t bytes_ = 0;
};

/// How many rows may be added to a matrix between two claims.
constexpr std::size_t kRowsPerClaim = 32;

/// Roughly what so many rows take, with their labels and their places in an index.
std::size_t bytes_of(std::size_t rows, std::size_t steps);
std::size_t bytes_of(const Matrix& matrix);

}  // namespace sketchcar
