#include "promql/model/spare_blocks.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>
#include <new>

namespace sketchcar {
namespace {

using Steady = std::chrono::steady_clock;

constexpr std::size_t kLeastBytes = 128 << 10;
constexpr std::size_t kMostBytes = 8 << 20;

struct Spare {
  void* block;
  std::size_t bytes;
  Steady::time_point since;
};

struct Spares {
  /// Frees the oldest until the rest are within the limit, and none was returned before `oldest`.
  void shrink(Steady::time_point oldest) {
    while (!blocks.empty() && (bytes > limit || blocks.front().since < oldest)) {
      bytes -= blocks.front().bytes;
      ::operator delete(blocks.front().block, std::align_val_t{64});
      blocks.erase(blocks.begin());
    }
  }
  ~Spares() { shrink(Steady::time_point::max()); }

  std::mutex mutex;
  std::vector<Spare> blocks;
  std::size_t bytes = 0;
  std::size_t limit = 0;
};

Spares& spares() {
  static Spares shared;
  return shared;
}

/// A vector that is not aligned takes twice as long to store. For a short column, aligning it would take
/// longer.
std::align_val_t alignment_for(std::size_t bytes) { return std::align_val_t{bytes >= 2048 ? 64U : 16U}; }

bool is_worth_keeping(std::size_t bytes) { return bytes >= kLeastBytes && bytes <= kMostBytes; }

}  // namespace

void* take_block(std::size_t bytes) {
  if (!is_worth_keeping(bytes)) return ::operator new(bytes, alignment_for(bytes));
  bytes = std::bit_ceil(bytes);
  Spares& kept = spares();
  const std::lock_guard lock(kept.mutex);
  const auto found = std::ranges::find(kept.blocks, bytes, &Spare::bytes);
  if (found == kept.blocks.end()) return ::operator new(bytes, alignment_for(bytes));
  void* const block = found->block;
  kept.bytes -= bytes;
  kept.blocks.erase(found);
  return block;
}

void return_block(void* block, std::size_t bytes) {
  if (!is_worth_keeping(bytes)) return ::operator delete(block, alignment_for(bytes));
  Spares& kept = spares();
  const std::lock_guard lock(kept.mutex);
  kept.blocks.push_back({block, std::bit_ceil(bytes), Steady::now()});
  kept.bytes += kept.blocks.back().bytes;
  kept.shrink(Steady::time_point::min());
}

void limit_spare_blocks(std::size_t bytes) {
  constexpr std::chrono::seconds kLongUnused(30);
  Spares& kept = spares();
  const std::lock_guard lock(kept.mutex);
  kept.limit = bytes;
  kept.shrink(Steady::now() - kLongUnused);
}

}  // namespace sketchcar
