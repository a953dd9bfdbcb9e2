#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "sidecar/write/request_decoder.h"

namespace sketchcar {

/// Lends decoders to the writes in progress, so that many mostly idle connections use a few warm buffers.
/// Safe on any thread.
class DecoderPool {
 public:
  /// A request must fit in `room_bytes` beside the buffers on loan, or be alone. An idle buffer is kept only
  /// if it fits too.
  DecoderPool(const Live<std::size_t>& max_loans, std::function<std::size_t()> room_bytes)
      : max_loans_(max_loans), room_bytes_(std::move(room_bytes)) {}

  class Loan {
   public:
    /// Waits, in order of arrival, until there is room. `request_bytes` is about what the request
    /// will decode to.
    Loan(DecoderPool& pool, std::size_t request_bytes);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    /// Null if `max_loans` were already held or waited for.
    RequestDecoder* decoder() const { return decoder_.get(); }
    /// Counts the buffers at the size to which decoding has grown them.
    void recount();

   private:
    DecoderPool& pool_;
    std::unique_ptr<RequestDecoder> decoder_;
    std::size_t bytes_ = 0;
  };

 private:
  bool has_room_to_keep(const RequestDecoder& decoder) const;

  const Live<std::size_t> max_loans_;
  const std::function<std::size_t()> room_bytes_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::size_t lent_ = 0;
  std::uint64_t tickets_given_ = 0;
  std::uint64_t tickets_served_ = 0;
  std::size_t lent_bytes_ = 0;
  std::vector<std::unique_ptr<RequestDecoder>> idle_;  // The warmest is last.
};

}  // namespace sketchcar
