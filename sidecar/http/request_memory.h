#pragma once

#include <cstddef>
#include <memory>

#include "promql/model/allowance.h"

namespace sketchcar {

/// The share of `memory_limit_bytes` that is set aside for the buffers of write decoders.
std::size_t decoding_room_bytes(std::size_t memory_limit_bytes);

/// One budget for all that requests hold. With `state_bytes`, the program itself and the decoders, it comes
/// to 1.25 times the limit, or to 32 MiB more than a limit under 128 MiB.
std::shared_ptr<QueryBudget> new_request_budget(std::size_t memory_limit_bytes);
void fit_beside_state(QueryBudget& budget, std::size_t memory_limit_bytes, std::size_t state_bytes);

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
