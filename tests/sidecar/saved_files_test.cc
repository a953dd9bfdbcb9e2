// What is read from a released version's file is written back as the same bytes, but for fields that are
// reserved.

#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "precompute/files/parse_message.h"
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

/// All that the file holds of a plan.
std::string describe(const SavedPlan& saved) {
  std::string text;
  for (const auto& [name, history, panes, prefers_panes] : saved.plan.metrics) {
    const PanePlan of = panes.value_or(PanePlan());
    text += fmt::format("{} {} {} {} {} {}\n", name, history, fmt::join(of.lengths, ","), of.parts,
                        of.sketch_alpha, prefers_panes);
  }
  for (const TablePlan& table : saved.plan.tables)
    text += fmt::format("{} {} {}\n", table_identity(table), table.history, table.is_preferred);
  for (const PlannedQuery& query : saved.plan.queries)
    text += fmt::format("{} {} {} {}\n", query.text, query.target.relative, query.target.rank,
                        query.target.delta);
  for (const auto& [name, profile] : saved.statistics.metrics)
    text +=
        fmt::format("{} {} {}\n", name, profile.series.value_or(-1), profile.scrape_interval.value_or(-1));
  for (const auto* profiles : {&saved.statistics.sizes, &saved.statistics.values}) {
    for (const auto& [expr, of] : *profiles) {
      text += fmt::format("{} {} {} {} {}\n", expr, of.groups.value_or(-1), of.l1.value_or(-1),
                          of.l2.value_or(-1), of.smallest.value_or(-1));
    }
  }
  return text;
}

TEST_F(SavedFiles, ThePlanKeepsItsMeaning) {
  install("plan-1", "plan");
  const Result<SavedPlan> released = load_plan(folder.path_of("plan"));
  ASSERT_EQ(message_of(released), "ok");
  ASSERT_FALSE(released->plan.metrics.empty() || released->plan.tables.empty());
  ASSERT_TRUE(save_plan(folder.path_of("plan"), released->plan, released->statistics).ok());
  const Result<SavedPlan> saved = load_plan(folder.path_of("plan"));
  ASSERT_EQ(message_of(saved), "ok");
  EXPECT_EQ(describe(*saved), describe(*released));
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
