// Writers share a write-ahead log while it is synced and rotated.

#include "sidecar/storage/write_log.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <shared_mutex>

#include "sidecar/storage/log_format.h"
#include "tests/concurrency/chores.h"

namespace sketchcar::testing {
namespace {

TEST(BusyLog, HoldsEachRequestThatTheLastCheckpointMayLack) {
  const std::string path = fmt::format("{}sketchcar-busy-log-{}", ::testing::TempDir(), getpid());
  const Result<DataFolder> folder = DataFolder::open(path);
  ASSERT_TRUE(folder.ok());
  WriteLog log(*folder, {.next_segment = log_format::kFirstSegment});

  // Each writer numbers its requests. A checkpoint is how many of each have been applied.
  std::array<std::atomic<Millis>, 2> applied{};
  const auto write = [&](std::size_t writer) {
    const std::shared_lock no_rotation(log.turnstile());
    EXPECT_TRUE(log.append({.body = std::to_string(writer)}, applied[writer]).ok());
    ++applied[writer];
  };
  std::array<Millis, 2> restored{};
  std::int64_t segment = 0;
  {
    const Chores chores({[&] { write(0); }, [&] { write(1); }, [&] { EXPECT_TRUE(log.sync().ok()); }});
    for (int checkpoint = 0; checkpoint < 10; ++checkpoint) {
      const Result<std::int64_t> rotated = log.rotate();
      ASSERT_TRUE(rotated.ok());
      restored = {applied[0], applied[1]};
      log.drop_before(segment = *rotated);
      chores.await_a_round();
    }
  }
  ASSERT_TRUE(log.close().ok());

  const auto take = [&](const HttpRequest& request, Millis number) {
    Millis& count = restored.at(std::stoul(request.body));
    EXPECT_LE(number, count) << "a request is missing";
    count = std::max(count, number + 1);
    return true;
  };
  EXPECT_TRUE(replay_log(*folder, segment, true, {take, [] { ADD_FAILURE() << "the log has a hole"; }}).ok());
  EXPECT_GT(segment, 2);
  EXPECT_EQ(restored, (std::array<Millis, 2>{applied[0], applied[1]}));
  std::filesystem::remove_all(path);
}

}  // namespace
}  // namespace sketchcar::testing
