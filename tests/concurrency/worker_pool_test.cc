#include "precompute/threads/worker_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

namespace sketchcar {
namespace {

TEST(Helpers, WhoeverWaitsForThemTakesUpTheirInvitations) {
  if (Helpers::most() == 0) GTEST_SKIP() << "there is one core";
  const std::thread::id own = std::this_thread::get_id();
  std::latch all_have_come(static_cast<std::ptrdiff_t>(Helpers::most() + 1));
  std::atomic<bool> has_helped = false;
  {
    const Helpers outer([&] {
      all_have_come.arrive_and_wait();
      const Helpers inner([&] {
        if (std::this_thread::get_id() == own) has_helped = true;
      });
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
      while (!has_helped && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    });
    all_have_come.arrive_and_wait();
  }
  EXPECT_TRUE(has_helped);
}

}  // namespace
}  // namespace sketchcar
