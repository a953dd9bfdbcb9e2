// Frames: their layout, and that each applies exactly once whatever befalls it.

#include <gmock/gmock.h>
#include <zstd.h>

#include <cstdio>
#include <fstream>
#include <random>

#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Outcome = FrameReply::Outcome;
using Route = Hub::Route;

constexpr const char* kTotal = "sum(sum_over_time(level[10m]))";
constexpr const char* kMedians = "quantile_over_time(0.5, level[10m])";
constexpr Grid kFirstWindow{kEpoch + kWindow, kWindow, 1};

Dataset ramp() {
  return made_of(2, kHour, [](int series, int scrape) { return series + scrape; });
}

class Delivery : public ::testing::Test {
 protected:
  static FleetOptions options() {
    FleetOptions made{.queries = {kTotal, kMedians, "sum(level)"}};
    made.query.step = kWindow;
    return made;
  }
  Delivery() { fleet.run_until(kEpoch + 14 * kMinute, kMinute); }

  std::string next_frame() {
    fleet.write_until(fleet.now + kMinute);
    return *site.edge->next_frame();
  }
  /// An epoch's first frame, which holds all that the edge has.
  std::string whole_frame() {
    fleet.restart(site);
    fleet.write_until(fleet.now);
    fleet.take_reply(site, fleet.hub->receive(*site.edge->next_frame(), Route::kDirect));
    return *site.edge->next_frame();
  }
  ::testing::AssertionResult is_right_so_far() {
    return fleet.is_right(fleet.since(kEpoch, "sum(sum_over_time(level[{}]))"), fleet.present());
  }

  Fleet fleet{{ramp()}, options()};
  Site& site = fleet.sites[0];
};

TEST_F(Delivery, OldFramesChangeNothingAndAGapForcesAResync) {
  for (const std::string& frame : site.sent) fleet.hub->receive(frame, Route::kDirect);
  EXPECT_TRUE(is_right_so_far());
  next_frame();
  site.edge->acknowledge();
  const FrameReply reply = fleet.hub->receive(next_frame(), Route::kDirect);
  EXPECT_EQ(reply.outcome, Outcome::kResync);
  site.edge->take_reply(reply);
  fleet.exchange();
  EXPECT_TRUE(is_right_so_far());
}

TEST_F(Delivery, ALateSampleAmendsItsWindowAndNoOther) {
  const Result<Answer> open = fleet.ask("sum(sum_over_time(level[4m]))", fleet.present());
  const double before = fleet.ask(kTotal, kFirstWindow)->matrix.row(0).values[0];
  site.store->write({{Labels{{kNameLabel, "level"}, {"pod", "late"}}, {{kEpoch + kMinute, 1000}}}}, kAllTime);
  EXPECT_FALSE(site.edge->status().is_settled);
  fleet.now += kCheck;
  fleet.exchange();
  EXPECT_TRUE(site.edge->status().is_settled);
  EXPECT_EQ(fleet.ask(kTotal, kFirstWindow)->matrix.row(0).values[0], before + 1000);
  EXPECT_TRUE(are_identical(fleet.ask("sum(sum_over_time(level[4m]))", open->grid), open));
}

TEST_F(Delivery, AWindowThatTheEdgeLosesIsWithdrawn) {
  site.store->store.rebuild(whole_metric("level"), {kEpoch + kMinute, kEpoch + 2 * kMinute});
  fleet.run_until(fleet.now + kCheck);
  EXPECT_FALSE(fleet.ask(kTotal, kFirstWindow).ok());
}

TEST_F(Delivery, AStreamThatRestartsWithABacklogReopensNoFinalWindow) {
  site.store->store.distrust_stream_since(fleet.now);
  site.store->write(site.data, {kEpoch + 9 * kMinute, kEpoch + 9 * kMinute});
  fleet.now += kCheck;
  fleet.exchange();
  site.written_until = kEpoch + 9 * kMinute;
  fleet.run_until(fleet.now + kMinute);
  EXPECT_TRUE(fleet.is_right(kTotal, kFirstWindow));
}

TEST_F(Delivery, AFrameIsAppliedOnlyOnceItIsDurable) {
  const std::string frame = next_frame();
  const std::int64_t before = fleet.hub->edge_statuses()[0].position.sequence;
  const FrameReply reply = fleet.hub->receive(frame, Route::kDirect, [](std::string_view) -> Status {
    return Error{ErrorCode::kUnavailable, "disk full"};
  });
  EXPECT_EQ(reply.outcome, Outcome::kSendAgain);
  EXPECT_THAT(reply.message, HasSubstr("disk full"));
  EXPECT_EQ(fleet.hub->edge_statuses()[0].position.sequence, before);
}

TEST_F(Delivery, AnotherPlanIsRefusedAndThenAdopted) {
  fleet.settings.queries.push_back({.expr = "max(level)", .options = options().query});
  fleet.hub->set_plan(plan_hub(fleet.settings, kVersion3).plan);
  const FrameReply reply = fleet.hub->receive(next_frame(), Route::kDirect);
  EXPECT_EQ(reply.outcome, Outcome::kOtherPlan);
  EXPECT_THAT(reply.message, HasSubstr("but the hub's is"));
  EXPECT_TRUE(fleet.is_right(kTotal, kFirstWindow));
  fleet.exchange();
  EXPECT_TRUE(fleet.is_right("max(level)", kFirstWindow));
  EXPECT_TRUE(is_right_so_far());
}

TEST_F(Delivery, StrangersAndTwinsAreRefused) {
  Frame frame = *Frame::decode(next_frame());
  const std::string from_predecessor = frame.encode();
  frame.edge_id = "other";
  EXPECT_THAT(fleet.hub->receive(frame.encode(), Route::kDirect).message,
              HasSubstr("not in the hub's hub.edges"));
  fleet.restart_edge(site);
  fleet.exchange();
  EXPECT_THAT(fleet.hub->receive(from_predecessor, Route::kDirect).message,
              HasSubstr("its own transmit.edge_id"));
  fleet.now += 2 * kMinute;
  EXPECT_EQ(fleet.hub->receive(from_predecessor, Route::kDirect).outcome, Outcome::kResync);
}

TEST_F(Delivery, ANewHubBehindABrokerGetsWhatEarlierEpochsSent) {
  fleet.hub = fleet.make_hub();
  site.edge->resync();
  const std::string first = *site.edge->next_frame();
  site.edge->acknowledge();
  site.edge->take_reply(fleet.hub->receive(first, Route::kBroker));
  fleet.exchange();
  EXPECT_TRUE(is_right_so_far());
}

TEST_F(Delivery, ACheckpointRestoresTheHubInMidEpoch) {
  const std::int64_t epoch = site.edge->status().position.epoch;
  std::unique_ptr<Hub> restored = fleet.make_hub();
  const auto load = [&](std::string_view frame) {
    EXPECT_EQ(restored->receive(frame, Route::kDirect).outcome, Outcome::kRefused);
    EXPECT_EQ(restored->receive(frame, Route::kOwnLog).outcome, Outcome::kApplied);
    return Status();
  };
  ASSERT_TRUE(fleet.hub->checkpoint(load, [] { return Status(); }).ok());
  const std::string so_far = fleet.since(kEpoch, "quantile_over_time(0.5, level[{}])");
  const Result<Answer> before = fleet.ask(so_far, fleet.present());
  fleet.hub = std::move(restored);
  EXPECT_TRUE(are_identical(fleet.ask(so_far, fleet.present()), before));
  fleet.run_until(kEpoch + 25 * kMinute, kMinute);
  EXPECT_TRUE(is_right_so_far());
  EXPECT_EQ(site.edge->status().position.epoch, epoch);
}

TEST_F(Delivery, UnitsPastRetentionAreFreed) {
  fleet.settings.storage.retention = 0;
  fleet.run_until(kEpoch + 45 * kMinute, kMinute);
  fleet.hub->set_plan(plan_hub(fleet.settings, kVersion3).plan);
  EXPECT_FALSE(fleet.ask(kTotal, kFirstWindow).ok());
  EXPECT_TRUE(fleet.is_right(kTotal, {kEpoch + 4 * kWindow, kWindow, 1}));
}

std::string flipped(std::string bytes, std::size_t bit) {
  bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
  return bytes;
}

std::string decompressed(std::string_view bytes) {
  std::string out(ZSTD_getFrameContentSize(bytes.data(), bytes.size()), '\0');
  ZSTD_decompress(out.data(), out.size(), bytes.data(), bytes.size());
  return out;
}

TEST_F(Delivery, DamageInTransitIsNoticed) {
  const std::string frame = next_frame();
  for (std::size_t bit = 0; bit < 8 * frame.size(); ++bit) {
    ASSERT_EQ(fleet.hub->receive(flipped(frame, bit), Route::kDirect).outcome, Outcome::kSendAgain);
    ASSERT_EQ(fleet.hub->receive(frame.substr(0, bit / 8), Route::kDirect).outcome, Outcome::kSendAgain);
  }
  fleet.exchange();
  EXPECT_TRUE(is_right_so_far());
}

TEST_F(Delivery, AMalformedBatchIsRefusedWholeOrIsSafeToRead) {
  Frame frame = *Frame::decode(whole_frame());
  const std::string batch = decompressed(frame.payload);
  int refused = 0;
  for (std::size_t bit = 0; bit < 8 * batch.size(); bit += 3) {
    frame.payload.resize(ZSTD_compressBound(batch.size()));
    frame.payload.resize(ZSTD_compress(frame.payload.data(), frame.payload.size(), flipped(batch, bit).data(),
                                       batch.size(), 1));
    fleet.hub = fleet.make_hub();
    const bool is_applied = fleet.hub->receive(frame.encode(), Route::kDirect).outcome == Outcome::kApplied;
    refused += is_applied ? 0 : 1;
    for (const std::string& query : fleet.options.queries) {
      EXPECT_TRUE(!fleet.ask(query, kFirstWindow).ok() || is_applied);
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(Delivery, ADamagedPlanIsRefusedOrCanBeFollowed) {
  const std::string plan = fleet.planning.plan.encode();
  int refused = 0;
  for (std::size_t bit = 0; bit < 8 * plan.size(); bit += 3) {
    const Result<HubPlan> damaged = HubPlan::decode(flipped(plan, bit));
    refused += damaged.ok() ? 0 : 1;
    if (!damaged.ok()) continue;
    fleet.take_reply(site, {.outcome = Outcome::kOtherPlan, .plan = damaged->encode()});
    EXPECT_EQ(site.edge->status().plan_id, damaged->id());
    site.edge->next_frame();
  }
  EXPECT_GT(refused, 100);
}

std::string example(const std::string& name) {
  std::ifstream file("tests/optimizer/examples/" + name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST_F(Delivery, TheSavedExampleStillReads) {
  const Result<HubPlan> plan = HubPlan::decode(example("hub-plan-1"));
  ASSERT_TRUE(plan.ok());
  fleet.hub = fleet.make_hub();
  fleet.hub->set_plan(*plan);
  ASSERT_EQ(fleet.hub->receive(example("frame-1"), Route::kDirect).outcome, Outcome::kApplied);
  for (const std::string& query : fleet.options.queries) EXPECT_TRUE(fleet.is_right(query, kFirstWindow));
  EXPECT_TRUE(is_right_so_far());
}

TEST(Messages, IdsKeepTheirReleasedValues) {
  const HubPlan plan = *HubPlan::decode(example("hub-plan-1"));
  EXPECT_EQ(plan.id(), 0x7339adfffce89655U);
  std::vector<std::uint64_t> ids;
  ids.reserve(plan.streams.size());
  for (const StreamPlan& stream : plan.streams) ids.push_back(stream.id());
  ASSERT_THAT(ids, ElementsAre(0xcff12ebb9a2cb585U, 0x99609cf35eb58a35U, 0x1774d846f9953fffU));
  EXPECT_EQ(plan.streams[0].subject(), 0x413ab137cfe327bfU);
}

TEST(Messages, AreWrittenAsTheyWereReleased) {
  EXPECT_EQ(HubPlan::decode(example("hub-plan-1"))->encode(), example("hub-plan-1"));
  const Frame frame = *Frame::decode(example("frame-1"));
  EXPECT_EQ(frame.encode(), example("frame-1"));
  EXPECT_EQ(decompressed(Batch::decode(frame.payload, 1 << 20)->encode()), decompressed(frame.payload));
  // A released edge needs the outcome even when it is zero, and the times unpacked.
  const FrameReply reply{.epoch = 1, .sequence = 2, .holdings = {{3, TimeSet({0, 4})}}};
  EXPECT_EQ(reply.encode(),
            std::string_view(
                "\x08\x00\x10\x02\x18\x04\x22\x00\x28\x00\x32\x00\x3a\x06\x08\x06\x10\x00\x10\x08", 20));
}

TEST(Messages, TextNeedNotBeUtf8) {
  const std::vector<Label> labels = {{"\xfe", "\xff"}};
  const Batch batch{.external_labels = {"\xff"}, .sections = {{.rows = {Labels(labels)}}}};
  const Result<Frame> frame = Frame::decode(Frame{.edge_id = "\xff", .payload = batch.encode()}.encode());
  ASSERT_TRUE(frame.ok());
  EXPECT_EQ(frame->edge_id, "\xff");
  const Result<Batch> read = Batch::decode(frame->payload, 1 << 20);
  ASSERT_TRUE(read.ok());
  EXPECT_EQ(read->external_labels, batch.external_labels);
  EXPECT_EQ(read->sections.at(0).rows.at(0).get("\xfe"), "\xff");
}

TEST(Messages, CutAndDeeplyNestedOnesAreRefused) {
  const std::string frame = example("frame-1");
  for (std::size_t size = 0; size < frame.size(); ++size)
    EXPECT_FALSE(Frame::decode(frame.substr(0, size)).ok()) << size;
  constexpr char kStartOfUnknownGroup = 15 << 3 | 3;
  EXPECT_FALSE(FrameReply::decode(std::string(1 << 20, kStartOfUnknownGroup)).ok());
}

std::string as_protoc_reads(std::string_view message, std::string_view bytes) {
  const std::string path = fmt::format("{}sketchcar-{}", ::testing::TempDir(), getpid());
  std::ofstream(path, std::ios::binary) << bytes;
  const std::string command =
      fmt::format("protoc --decode=sketchcar.frames.{} precompute/global/frames.proto <'{}'", message, path);
  // NOLINTNEXTLINE(bugprone-command-processor): the test wrote all of the command.
  FILE* pipe = popen(command.c_str(), "r");
  std::string text;
  for (int letter = 0; pipe != nullptr && (letter = std::fgetc(pipe)) != EOF;)
    text += static_cast<char>(letter);
  EXPECT_TRUE(pipe != nullptr && pclose(pipe) == 0) << command;
  EXPECT_EQ(std::remove(path.c_str()), 0);
  EXPECT_THAT(text, Not(ContainsRegex("(^|\n) *[0-9]+[: ]"))) << "a field is not in the schema";
  return text;
}

TEST_F(Delivery, MessagesFollowTheirSchema) {
  const std::string frame = whole_frame();
  EXPECT_THAT(as_protoc_reads("Frame", frame), HasSubstr("version: 1\nedge_id: \"e0\""));
  const std::string batch = as_protoc_reads("Batch", decompressed(Frame::decode(frame)->payload));
  for (const char* part :
       {"external_labels: \"cluster\"", "epsilon: 0.05", "labels: \"p1\"", "flags: 1", "l1: "}) {
    EXPECT_THAT(batch, HasSubstr(part));
  }
  EXPECT_THAT(as_protoc_reads("Reply", fleet.hub->receive(frame, Route::kDirect).encode()),
              HasSubstr("final_units"));
  EXPECT_THAT(as_protoc_reads("Plan", fleet.planning.plan.encode()), HasSubstr("expr: \"sum(level)\""));
}

}  // namespace
}  // namespace sketchcar::testing
