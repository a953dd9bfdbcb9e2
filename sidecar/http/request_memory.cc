#include "sidecar/http/request_memory.h"

#include <algorithm>

#include "config/settings.h"

namespace sketchcar {

std::size_t decoding_room_bytes(std::size_t memory_limit_bytes) {
  return std::max(memory_limit_bytes / 32, 2 * kMebibyte);
}

RequestMemory::RequestMemory(const Live<std::size_t>& memory_limit_bytes)
    : limit_bytes_(memory_limit_bytes),
      budget_(std::make_shared<QueryBudget>(0, std::max(memory_limit_bytes / 32, 8 * kMebibyte))) {
  note_state_bytes(0);
}

void RequestMemory::note_state_bytes(std::size_t bytes) {
  constexpr std::size_t kProgramBytes = 8 * kMebibyte;
  // A state that grows may go on until the next look, though not far past the limit. What one gives up stays
  // resident until the heap is trimmed.
  const std::size_t growth = bytes - std::min(bytes, state_bytes_);
  const std::size_t expected = std::min(bytes + 4 * growth, limit_bytes_ + limit_bytes_ / 32);
  room_for_state_ = std::max({bytes, expected, room_for_state_ - room_for_state_ / 64});
  state_bytes_ = bytes;

  const std::size_t ceiling = limit_bytes_ + std::max(limit_bytes_ / 4, 32 * kMebibyte);
  const std::size_t others =
      room_for_state_ + kProgramBytes + decoding_room_bytes(limit_bytes_) + budget_->reserve_bytes();
  // An eighth is left for what the heap holds on to after requests have freed it.
  budget_->resize((ceiling - std::min(others, ceiling)) / 8 * 7);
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
