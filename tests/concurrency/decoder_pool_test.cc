// Writers share a pool of decoders that has room for only some of them.

#include "sidecar/write/decoder_pool.h"

#include <gtest/gtest.h>

#include <future>
#include <optional>

#include "tests/concurrency/chores.h"

namespace sketchcar::testing {
namespace {

TEST(BusyDecoders, OnlyALoneLoanPassesTheRoomAndEachHasItsTurn) {
  constexpr std::size_t kRoom = 100;
  constexpr std::size_t kLargest = 150;
  DecoderPool pool(64, [] { return kRoom; });
  std::atomic<std::size_t> lent = 0;
  const auto borrower = [&](std::size_t bytes) {
    return [&, bytes] {
      const DecoderPool::Loan loan(pool, bytes);
      EXPECT_NE(loan.decoder(), nullptr);
      EXPECT_LE(lent += bytes, std::max(kRoom, bytes));
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      lent -= bytes;
    };
  };
  const Chores chores({borrower(30), borrower(60), borrower(60), borrower(kLargest), borrower(kLargest)});
  for (int round = 0; round < 20; ++round) chores.await_a_round();
}

TEST(BusyDecoders, AWaiterCountsTowardTheMostLoans) {
  DecoderPool pool(2, [] { return 100; });
  std::optional<DecoderPool::Loan> filling(std::in_place, pool, 101);
  const auto is_lent = [&pool] { return DecoderPool::Loan(pool, 1).decoder() != nullptr; };
  // Whichever comes first waits, so the other is refused, and makes room.
  const auto borrow = [&] {
    if (is_lent()) return 1;
    filling.reset();
    return 0;
  };
  std::future<int> other = std::async(std::launch::async, borrow);
  const int mine = borrow();
  EXPECT_EQ(mine + other.get(), 1);
}

}  // namespace
}  // namespace sketchcar::testing
