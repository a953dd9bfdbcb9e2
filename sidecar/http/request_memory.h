#pragma once

#include <cstddef>
#include <memory>

#include "config/live.h"
#include "promql/model/allowance.h"
#include "promql/model/time.h"

namespace sketchcar {

/// The share of `memory_limit_bytes` that is set aside for the buffers of write decoders.
std::size_t decoding_room_bytes(std::size_t memory_limit_bytes);

/// One budget for all that requests hold. With the state, the program itself and the decoders, it comes to
/// 1.25 times the limit, or to 32 MiB more than a limit under 128 MiB.
class RequestMemory {
 public:
  static constexpr Millis kWeighingInterval = 100;

  explicit RequestMemory(const Live<std::size_t>& memory_limit_bytes);

  const std::shared_ptr<QueryBudget>& budget() const { return budget_; }
  /// Resizes the budget. Call it every kWeighingInterval, from one thread.
  void note_state_bytes(std::size_t bytes);

 private:
  const Live<std::size_t> limit_bytes_;
  const std::shared_ptr<QueryBudget> budget_;
  std::size_t state_bytes_ = 0;
  std::size_t room_for_state_ = 0;
};

/// Memory that a connection or a write holds, counted for as long as this lives. Unlike a query, which
/// upstream can answer instead, these wait for room. For one thread.
class MemoryLease {
 public:
  /// With no budget, everything is allowed. It must outlive this.
  explicit MemoryLease(QueryBudget* budget) : budget_(budget) {}
  MemoryLease(const MemoryLease&) = delete;
  MemoryLease& operator=(const MemoryLease&) = delete;
  ~MemoryLease() { reset(0); }

  /// One with no budget, which any thread may use.
  static MemoryLease& unlimited();

  std::size_t bytes() const { return bytes_; }
  QueryBudget* budget() const { return budget_; }
  /// Fails with kUnavailable.
  Status grow_to(std::size_t bytes, bool may_wait = true);
  Status add(std::size_t bytes) { return grow_to(bytes_ + bytes); }
  /// Without waiting, for memory that can be done without.
  bool try_add(std::size_t bytes);
  /// Never fails, so it is for less, or for memory that is in use already.
  void reset(std::size_t bytes);

 private:
  bool is_small(std::size_t bytes) const { return bytes <= budget_->reserve_bytes() / 2; }

  QueryBudget* const budget_;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
