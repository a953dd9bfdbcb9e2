// What is read from a released version's file is written back as the same bytes, so that version can read it.

#include <filesystem>
#include <fstream>
#include <random>

#include "precompute/files/parse_message.h"
#include "sidecar/global/saved_plans.h"
#include "sidecar/planning/saved_plan.h"
#include "sidecar/storage/log_format.h"
#include "sidecar/storage/write_log.h"
#include "sidecar/storage/write_log.pb.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

class SavedFiles : public testing::Test {
 protected:
  ~SavedFiles() override { std::filesystem::remove_all(path); }

  /// Copies an example into the folder, and returns its bytes.
  std::string install(const std::string& example, std::string_view name) const {
    std::filesystem::copy("tests/integration/examples/" + example, folder.path_of(name));
    return bytes_of(name);
  }
  std::string bytes_of(std::string_view name) const {
    std::ifstream file(folder.path_of(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::vector<std::string> requests_in(std::int64_t segment) const {
    RecordReader reader =
        *RecordReader::open(folder.path_of(log_format::segment_name(segment)), log_format::kSegment);
    std::vector<std::string> records;
    while (reader.next() == RecordReader::Found::kRecord) {
      if (parse_message<log::Record>(reader.record())->has_body()) records.emplace_back(reader.record());
    }
    return records;
  }

  const std::string path = fmt::format("{}saved-files-{}", testing::TempDir(), std::random_device()());
  const DataFolder folder = *DataFolder::open(path);
};

TEST_F(SavedFiles, ThePlanKeepsItsBytes) {
  const std::string example = install("plan-1", "plan");
  const Result<SavedPlan> saved = load_plan(folder.path_of("plan"));
  ASSERT_EQ(message_of(saved), "ok");
  ASSERT_TRUE(save_plan(folder.path_of("plan"), saved->plan, saved->statistics).ok());
  EXPECT_EQ(bytes_of("plan"), example);
}

TEST_F(SavedFiles, TheFollowedPlanKeepsItsBytes) {
  const std::string example = install("followed-plan-1", "followed-plan");
  const std::shared_ptr<const HubPlan> plan = load_followed_plan(folder);
  ASSERT_NE(plan, nullptr);
  ASSERT_TRUE(save_followed_plan(folder, *plan).ok());
  EXPECT_EQ(bytes_of("followed-plan"), example);
}

TEST_F(SavedFiles, TheSizingKeepsItsBytes) {
  const std::string example = install("hub-sizing-1", "hub-sizing");
  ASSERT_TRUE(save_sizing(folder, load_sizing(folder)).ok());
  EXPECT_EQ(bytes_of("hub-sizing"), example);
}

TEST_F(SavedFiles, LoggedRequestsKeepTheirBytes) {
  install("log-1", log_format::segment_name(1));
  std::vector<std::pair<HttpRequest, Millis>> requests;
  const auto take = [&](const HttpRequest& request, Millis received_at) {
    requests.emplace_back(request, received_at);
    return true;
  };
  ASSERT_TRUE(replay_log(folder, 1, true, {take, [] {}}).ok());
  ASSERT_FALSE(requests.empty());
  WriteLog log(folder, {.next_segment = 2});
  for (const auto& [request, received_at] : requests) ASSERT_TRUE(log.append(request, received_at).ok());
  EXPECT_EQ(requests_in(2), requests_in(1));
}

TEST_F(SavedFiles, ALoggedBodyMayHaveAnyLength) {
  WriteLog log(folder, {.next_segment = 1});
  std::vector<std::string> expected;
  for (const std::size_t length : {0, 127, 128, 1 << 21}) {
    const HttpRequest request{.headers = {{"Content-Type", "\xff"}}, .body = std::string(length, '\xfe')};
    ASSERT_TRUE(log.append(request, 0).ok());
    expected.push_back(wire::number(2, 0) + wire::field(3, "\xff") + wire::field(4, "") +
                       wire::field(5, request.body));
  }
  EXPECT_TRUE(requests_in(1) == expected);
}

}  // namespace
}  // namespace sketchcar
