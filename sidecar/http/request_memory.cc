#include "sidecar/http/request_memory.h"

#include <algorithm>

#include "config/settings.h"

namespace sketchcar {

std::size_t decoding_room_bytes(std::size_t memory_limit_bytes) {
  return std::max(memory_limit_bytes / 32, 2 * kMebibyte);
}

std::shared_ptr<QueryBudget> new_request_budget(std::size_t memory_limit_bytes) {
  auto budget = std::make_shared<QueryBudget>(0, std::max(memory_limit_bytes / 32, 8 * kMebibyte));
  fit_beside_state(*budget, memory_limit_bytes, 0);
  return budget;
}

void fit_beside_state(QueryBudget& budget, std::size_t memory_limit_bytes, std::size_t state_bytes) {
  constexpr std::size_t kProgramBytes = 8 * kMebibyte;
  const std::size_t ceiling = memory_limit_bytes + std::max(memory_limit_bytes / 4, 32 * kMebibyte);
  const std::size_t others =
      state_bytes + kProgramBytes + decoding_room_bytes(memory_limit_bytes) + budget.reserve_bytes();
  // An eighth is left for what the heap holds on to after requests have freed it.
  budget.resize((ceiling - std::min(others, ceiling)) / 8 * 7);
}

MemoryLease& MemoryLease::unlimited() {
  static MemoryLease lease(nullptr);
  return lease;
}

Status MemoryLease::grow_to(std::size_t bytes, bool may_wait) {
  if (budget_ == nullptr || bytes <= bytes_) return {};
  if (!is_small(bytes) && bytes > budget_->bytes()) {
    return make_error(ErrorCode::kUnavailable,
                      "the request needs {} MiB, and storage.memory_limit leaves {} MiB for requests",
                      bytes / kMebibyte + 1, budget_->bytes() / kMebibyte);
  }
  const std::size_t more = bytes - bytes_;
  if (!(may_wait ? budget_->take_patiently(more, is_small(bytes)) : budget_->take(more, is_small(bytes)))) {
    budget_->note_refusal();
    return Error{ErrorCode::kUnavailable,
                 "other requests hold the memory that storage.memory_limit leaves for them; send it again"};
  }
  bytes_ = bytes;
  return {};
}

bool MemoryLease::try_add(std::size_t bytes) {
  if (budget_ == nullptr) return true;
  if (!budget_->take(bytes, is_small(bytes_ + bytes))) return false;
  bytes_ += bytes;
  return true;
}

void MemoryLease::reset(std::size_t bytes) {
  if (budget_ == nullptr || bytes == bytes_) return;
  bytes > bytes_ ? budget_->take_regardless(bytes - bytes_) : budget_->give_back(bytes_ - bytes);
  bytes_ = bytes;
}

}  // namespace sketchcar
