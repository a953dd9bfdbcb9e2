#include "sidecar/write/decoder_pool.h"

#include <algorithm>
#include <utility>

namespace sketchcar {

DecoderPool::Loan::Loan(DecoderPool& pool, std::size_t request_bytes) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  if (pool.lent_ + (pool.tickets_given_ - pool.tickets_served_) >= pool.max_loans_) return;
  const std::uint64_t ticket = pool.tickets_given_++;
  pool.changed_.wait(lock, [&] {
    return pool.tickets_served_ == ticket &&
           (pool.lent_ == 0 || pool.lent_bytes_ + request_bytes <= pool.room_bytes_());
  });
  ++pool.tickets_served_;
  pool.changed_.notify_all();
  if (pool.idle_.empty()) {
    pool.idle_.reserve(pool.lent_ + 1);  // So that giving it back cannot fail.
    pool.idle_.push_back(std::make_unique<RequestDecoder>());
  }
  decoder_ = std::move(pool.idle_.back());
  pool.idle_.pop_back();
  bytes_ = std::max(request_bytes, decoder_->memory_bytes());
  pool.lent_bytes_ += bytes_;
  ++pool.lent_;
}

DecoderPool::Loan::~Loan() {
  if (!decoder_) return;
  const std::lock_guard lock(pool_.mutex_);
  --pool_.lent_;
  pool_.lent_bytes_ -= bytes_;
  if (pool_.has_room_to_keep(*decoder_)) pool_.idle_.push_back(std::move(decoder_));
  decoder_.reset();  // Before its room is taken.
  pool_.changed_.notify_all();
}

void DecoderPool::Loan::recount() {
  const std::size_t bytes = decoder_->memory_bytes();
  if (bytes <= bytes_) return;
  const std::lock_guard lock(pool_.mutex_);
  pool_.lent_bytes_ += bytes - std::exchange(bytes_, bytes);
}

bool DecoderPool::has_room_to_keep(const RequestDecoder& decoder) const {
  // One that a huge request has grown would hold that memory for ever.
  constexpr std::size_t kMaxKeptBytes = 16 * kMebibyte;
  std::size_t bytes = lent_bytes_ + decoder.memory_bytes();
  for (const auto& kept : idle_) bytes += kept->memory_bytes();
  return decoder.memory_bytes() <= kMaxKeptBytes && bytes <= room_bytes_();
}

}  // namespace sketchcar
