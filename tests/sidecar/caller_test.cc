// What a caller's departure, deadline and memory do to the work that is done for it.

#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include "promql/model/allowance.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/http/compression.h"
#include "sidecar/http/pooled_client.h"
#include "sidecar/http/server.h"
#include "sidecar/http/streamed_reply.h"
#include "sidecar/trust/query_reply.h"
#include "sidecar/upstream/query_queue.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::HasSubstr;

void await_departure(const Caller& caller) {
  while (!caller.has_left()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::unique_ptr<HttpServer> serve(HttpServer::Handler handler) {
  std::unique_ptr<HttpServer> server = *HttpServer::bind({"127.0.0.1", 0}, {});
  server->start(std::move(handler));
  return server;
}

ServerUrl url_of(const HttpServer& server) {
  return *ServerUrl::parse(fmt::format("http://127.0.0.1:{}", server.port()));
}

/// Its body is `text`, in pieces, and then it ends with `ending`.
HttpResponse in_pieces(const std::string& text, const Status& ending = {}) {
  constexpr std::size_t kPieceBytes = 5000;
  HttpResponse response = json_response(200, text.substr(0, kPieceBytes));
  response.rest = [text, ending, at = std::make_shared<std::size_t>(0)](std::string& piece) {
    *at = std::min(*at + kPieceBytes, text.size());
    piece = text.substr(*at, kPieceBytes);
    return piece.empty() ? ending : Status();
  };
  return response;
}

std::string vector_json(int series) {
  std::string json = R"({"status":"success","data":{"resultType":"vector","result":[)";
  for (int i = 0; i < series; ++i) json += fmt::format(R"({{"metric":{{"i":"{0}"}},"value":[1,"{0}"]}},)", i);
  json.back() = ']';
  return json + "}}";
}

TEST(Caller, WhoLeavesEndsItsRequestOnANewConnectionAndOnAKeptOne) {
  for (const bool is_kept : {false, true}) {
    std::stop_source departure;
    std::latch noticed(1);
    const auto server = serve([&](const HttpRequest& request) {
      if (request.target == "/slow") {
        departure.request_stop();
        await_departure(request.caller);
        noticed.count_down();
      }
      return HttpResponse();
    });
    PooledClient client(url_of(*server), kHour);
    if (is_kept) {
      ASSERT_EQ(message_of(client.send({"GET", "/"})), "ok");
    }
    EXPECT_THAT(
        message_of(client.send({.method = "GET", .target = "/slow", .caller = {departure.get_token()}})),
        HasSubstr("canceled"));
    noticed.wait();
    EXPECT_EQ(message_of(client.send({"GET", "/"})), "ok");
  }
}

TEST(Caller, WhoLeavesOrRunsOutOfTimeInTheQueueNeverReachesUpstream) {
  std::latch running(1);
  std::latch released(1);
  std::atomic<int> sent = 0;
  FakeClient upstream([&](const HttpRequest&) {
    if (++sent == 1) running.count_down();
    released.wait();
    return HttpResponse();
  });
  QueryQueue queue(upstream, 1, kHour, 20);
  const std::jthread first([&] { EXPECT_EQ(message_of(queue.send({"GET", "/api/v1/query"})), "ok"); });
  running.wait();

  std::stop_source departure;
  auto left = std::async(std::launch::async, [&] {
    return queue.send({.method = "GET", .target = "/api/v1/query", .caller = {departure.get_token()}});
  });
  HttpRequest hurried{"GET", "/api/v1/query?query=up&timeout=50ms"};
  hurried.caller = caller_of(hurried);
  EXPECT_EQ(message_of(queue.send(hurried)), "query timed out in query queue");
  departure.request_stop();
  EXPECT_THAT(message_of(left.get()), HasSubstr("canceled"));
  EXPECT_EQ(sent, 1);
  released.count_down();
}

TEST(Caller, WhoLeavesMakesItsLocalQueryOverdue) {
  std::stop_source departure;
  const Clock clock = [] { return Millis{0}; };
  const std::atomic<bool> is_aborted = false;
  const auto parameters =
      parse_query_parameters({"GET", "/api/v1/query?query=1"}, QueryKind::kInstant, {}, 0);
  const Result<Query> query = query_for(*parameters, {departure.get_token()}, {}, {}, clock, is_aborted);
  EXPECT_FALSE(query->is_overdue());
  departure.request_stop();
  EXPECT_TRUE(query->is_overdue());
}

TEST(Caller, HasItsQueryCountedBeforeItIsParsed) {
  const auto outcome = [](const std::string& query) {
    const HttpRequest request{.method = "GET",
                              .target = "/api/v1/query?" + Form{{"query", query}}.encode(),
                              .caller = {.memory = std::make_shared<QueryBudget>(16 * kMebibyte)}};
    return message_of(parse_query_parameters(request, QueryKind::kInstant, {}, 0));
  };
  std::string wide = "1";
  for (int level = 0; level < 16; ++level) wide = fmt::format("({0}+{0})", wide);
  EXPECT_THAT(outcome(wide), HasSubstr("storage.memory_limit"));
  EXPECT_THAT(outcome(R"(up{a=~"\\pL{99}",b=~"\\pL{99}",c=~"\\pL{99}"})"), HasSubstr("storage.memory_limit"));
  EXPECT_EQ(outcome(R"(up{a=~"\\pL+",b=~"[0-9a-f]{8,10}-.{5}",c=~"5.."})"), "ok");
}

TEST(RequestMemory, LeavesRoomForAStateThatGrowsOrHasJustShrunk) {
  constexpr std::size_t kLimit = 1024 * kMebibyte;
  RequestMemory memory(kLimit);
  const auto room_beside = [&](std::size_t state_bytes, int looks) {
    for (int look = 0; look < looks; ++look) memory.note_state_bytes(state_bytes);
    return memory.budget()->bytes();
  };
  EXPECT_GT(room_beside(0, 1), kLimit);
  EXPECT_LT(room_beside(kLimit / 2, 1), kLimit / 4);
  EXPECT_GT(room_beside(kLimit / 2, 100), kLimit / 2);
  EXPECT_GT(room_beside(kLimit, 100), kLimit / 8);
  EXPECT_LT(room_beside(0, 1), kLimit / 4);
}

TEST(StreamedReply, ArrivesWholeOrFailsAndIsGatheredOnlyWithinTheCallersMemory) {
  const std::string json = vector_json(50'000);
  const auto server = serve([&](const HttpRequest& request) {
    return in_pieces(json, request.target == "/broken" ? Error{ErrorCode::kCorrupt, "broken"} : Status());
  });
  PooledClient client(url_of(*server), kHour);
  const Caller poor{.memory = std::make_shared<QueryBudget>(kMebibyte)};

  Result<HttpResponse> reply = send_streamed(client, {.method = "GET", .target = "/", .caller = poor});
  ASSERT_EQ(message_of(reply), "ok");
  EXPECT_LT(reply->body.size(), json.size() / 10);
  EXPECT_THAT(message_of(gather(*reply, json.size() + 1, poor)), HasSubstr("storage.memory_limit"));
  EXPECT_EQ(message_of(gather(*reply, json.size() + 1, {})), "ok");
  EXPECT_TRUE(reply->body == json);

  reply = send_streamed(client, {"GET", "/broken"});
  ASSERT_EQ(message_of(reply), "ok");
  EXPECT_THAT(message_of(gather(*reply, json.size() + 1, {})), HasSubstr("before the reply was complete"));
  EXPECT_THAT(message_of(client.send({.method = "GET", .target = "/", .caller = poor})),
              HasSubstr("storage.memory_limit"));
}

TEST(StreamedReply, ThatNobodyReadsKeepsNoTurnInTheQueue) {
  FakeClient upstream([](const HttpRequest&) { return json_response(200, std::string(kMebibyte, ' ')); });
  QueryQueue queue(upstream, 1, kMinute, 20);
  const Result<HttpResponse> unread = send_streamed(queue, {"GET", "/api/v1/query"});
  EXPECT_TRUE(unread->rest);
  EXPECT_EQ(message_of(queue.send({"GET", "/api/v1/query"})), "ok");
}

TEST(Draining, TakesOneMoreRequestOnAnOpenConnectionAndGivesUpOnAStuckOne) {
  std::latch is_stuck(1);
  const auto server = serve([&](const HttpRequest& request) {
    if (request.target != "/stuck") return HttpResponse{.status = 204};
    is_stuck.count_down();
    await_departure(request.caller);
    return HttpResponse{.status = 503};
  });
  PooledClient writer(url_of(*server), kHour);
  PooledClient reader(url_of(*server), kHour);
  ASSERT_EQ(message_of(writer.send({"POST", "/write"})), "ok");
  auto stuck = std::async(std::launch::async, [&] { return reader.send({"GET", "/stuck"})->status; });
  is_stuck.wait();

  server->drain(10);
  EXPECT_EQ(message_of(writer.send({"POST", "/write"})), "ok");
  EXPECT_THAT(message_of(writer.send({"POST", "/write"})), HasSubstr("cannot connect"));
  server->stop();
  EXPECT_EQ(stuck.get(), 503);
}

TEST(Compression, IsForCallersWhoAskAndAreNotOnLoopback) {
  struct Case {
    const char* accept_encoding;
    const char* address;
    bool is_compressed;
  };
  constexpr Case kCases[] = {
      {"gzip", "192.0.2.1", true},
      {"br, GZIP;q=0.5", "2001:db8::1", true},
      {"", "192.0.2.1", false},
      {"gzip;q=0.0, br;q=1", "192.0.2.1", false},
      {"gzip", "127.0.0.1", false},
      {"gzip", "::1", false},
      {"gzip", "::ffff:127.0.0.1", false},
  };
  HttpResponse response = json_response(200, vector_json(100));
  for (const auto& [accept_encoding, address, is_compressed] : kCases) {
    EXPECT_EQ(is_worth_compressing(response, accept_encoding, address), is_compressed)
        << accept_encoding << " from " << address;
  }
  response.headers.add("Content-Encoding", "snappy");
  EXPECT_FALSE(is_worth_compressing(response, "gzip", "192.0.2.1"));
}

TEST(Compression, KeepsAWholeBodyAndAStreamedOne) {
  const std::string json = vector_json(3000);
  for (HttpResponse response : {json_response(200, json), in_pieces(json)}) {
    compress(response);
    ASSERT_EQ(message_of(gather(response, json.size(), {})), "ok");
    EXPECT_LT(response.body.size(), json.size() / 4);
    const Result<Matrix> values = read_instant_reply(response);
    ASSERT_EQ(message_of(values), "ok");
    ASSERT_EQ(values->rows(), 3000);
    EXPECT_EQ(values->row(2999).values[0], 2999);
  }
}

}  // namespace
}  // namespace sketchcar
