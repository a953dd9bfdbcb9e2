#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <stdexcept>

#include "sidecar/http/pooled_client.h"
#include "sidecar/http/server.h"
#include "sidecar/http/url.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(Url, APathHasOneSpelling) {
  const std::pair<const char*, const char*> cases[] = {
      {"/", "/"},
      {"//api/./v1/query/", "/api/v1/query"},
      {"/a/../../b", "/b"},
      {"/a/%2e%2E%2fb", "/b"},
      {"/label/a b%3F/values", "/label/a%20b%3F/values"},
      {"/%252e%252e", "/%252e%252e"},
      {"/%zz", "invalid URL escape \"%zz\""},
      {"a", "the path must start with a slash"},
  };
  for (const auto& [written, normal] : cases) {
    const Result<std::string> path = normalize_path(written);
    EXPECT_EQ(path.ok() ? *path : path.error().message, normal);
  }
}

TEST(Url, FormsAreReadAsPrometheusReadsThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"q=a+%2B+b", "a + b"},
      {R"(q=up{job="a",b=~"c?"})", R"(up{job="a",b=~"c?"})"},
      {"&x&%71=1&q=2", "1"},
      {"q", ""},
      {"q=%4", "invalid URL escape \"%4\""},
      {"q=%-1", "invalid URL escape \"%-1\""},
      {"q=%41é%4x%", "invalid URL escape \"%4x\""},
      {"q=a;b", "a semicolon in a parameter must be written as %3B"},
  };
  for (const auto& [encoded, value] : cases) {
    Form form;
    const Status status = form.parse(encoded);
    EXPECT_EQ(status.ok() ? std::string(form.get("q")) : status.error().message, value);
  }
  EXPECT_EQ((Form{{"match[]", "a + é"}, {"b", ""}}.encode()), "match%5B%5D=a%20%2B%20%C3%A9&b=");
}

TEST(Url, AServersUrlComesApart) {
  const std::pair<const char*, const char*> cases[] = {
      {"http://host", "http://host||80|:"},
      {"https://me:p%40ss@host/prom/", "https://host|/prom|443|me:p@ss"},
      {"http://[::1]:9090", "http://[::1]:9090||9090|:"},
      {"http://[::1]", "http://[::1]||80|:"},
      {"http://me:p@s|s@host/w?a=b", "http://host|/w|80|me:p@s|s"},
      {"host:9090", "must start with http://"},
      {"http://host:99999", "from 1 to 65535"},
      {"http:///path", "no host"},
  };
  for (const auto& [text, parts] : cases) {
    const Result<ServerUrl> url = ServerUrl::parse(text);
    EXPECT_THAT(
        url.ok() ? fmt::format("{}|{}|{}|{}:{}", url->origin, url->path, url->port, url->user, url->password)
                 : url.error().message,
        HasSubstr(parts));
  }
}

/// A connection that sends bytes as they are given.
class RawClient {
 public:
  explicit RawClient(int port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }
  RawClient(const RawClient&) = delete;
  ~RawClient() { close(socket_); }

  /// All that the server says until it closes.
  std::string exchange(std::string_view bytes) const {
    EXPECT_EQ(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size());
    shutdown(socket_, SHUT_WR);
    std::string reply;
    char piece[4096];
    for (ssize_t count = 0; (count = recv(socket_, piece, sizeof piece, 0)) > 0;) reply.append(piece, count);
    return reply;
  }

 private:
  int socket_;
};

/// A server that answers each request with its method, target, Authorization and body.
class Http : public testing::Test {
 protected:
  void SetUp() override { start(0); }

  void start(int port) {
    auto bound = HttpServer::bind({"127.0.0.1", port}, {.max_body_bytes = 20'000});
    ASSERT_EQ(message_of(bound), "ok");
    server = *std::move(bound);
    server->start([](const HttpRequest& request) {
      if (request.target == "/throw") throw std::runtime_error("a secret");
      HttpResponse response =
          json_response(200, fmt::format("{}|{}|{}|{}", request.method, request.target,
                                         request.headers.get("Authorization"), request.body));
      if (request.target.ends_with("/gzip")) response.headers.add("Content-Encoding", "gzip");
      return response;
    });
  }

  std::string exchange(std::string_view bytes) const { return RawClient(server->port()).exchange(bytes); }
  ServerUrl url(std::string_view credentials = "", std::string_view path = "") const {
    return *ServerUrl::parse(fmt::format("http://{}127.0.0.1:{}{}", credentials, server->port(), path));
  }

  std::unique_ptr<HttpServer> server;
};

TEST_F(Http, RequestsAndResponsesPassUntouched) {
  const std::string big(10'000, 'x');
  const std::pair<std::string, std::string> cases[] = {
      {"GET /?q=a=~\"b?\"+%2B HTTP/1.1\r\n\r\n", "GET|/?q=a=~\"b?\"+%2B||"},
      {"GET /" + big + " HTTP/1.1\r\nCookie: " + big + "\r\n\r\n", "GET|/" + big + "||"},
      {"GET / HTTP/1.0\r\nauthorization: a%41\r\n\r\n", "GET|/|a%41|"},
      {"GET / HTTP/1.1\r\nRange: bytes=0-1\r\nAccept-Encoding: br, gzip\r\n\r\n", "GET|/||"},
      {"POST / HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 10000\r\n\r\n" +
           big,
       "POST|/||" + big},
      {"POST / HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nab", "POST|/||ab"},
      {"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n", "PUT|/||abc"},
      {"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nAuthorization: late\r\n\r\n", "PUT|/||"},
      {"\r\nGET / HTTP/1.1\r\n\r\n", "GET|/||"},
      {"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\na", "POST|/||a"},
  };
  for (const auto& [request, echo] : cases) {
    const std::string reply = exchange(request);
    EXPECT_THAT(reply, HasSubstr(" 200 OK\r\n"));
    EXPECT_THAT(reply, EndsWith("\r\n\r\n" + echo));
  }
}

TEST_F(Http, ARefusedRequestEndsTheConnection) {
  const std::string next = "GET /next HTTP/1.1\r\n\r\n";
  const std::pair<std::string, const char*> cases[] = {
      {"nonsense\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nno colon\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nContent-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nContent-Length: 500\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nContent-Length: 20001\r\n\r\n", "413"},
      {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n5000\r\n" + std::string(0x5000, 'x') +
           "\r\n0\r\n\r\n",
       "413"},
      {"GET /" + std::string(2 * kMebibyte, 'x'), "431"},
  };
  for (const auto& [request, status] : cases) {
    const std::string reply = exchange(request + next);
    EXPECT_THAT(reply, StartsWith(fmt::format("HTTP/1.1 {} ", status))) << request.substr(0, 80);
    EXPECT_THAT(reply, Not(HasSubstr("/next"))) << request.substr(0, 80);
  }
}

TEST_F(Http, AConnectionServesManyRequestsWhileOthersIdle) {
  std::list<RawClient> idle;
  std::string requests;
  for (int i = 0; i < 100; ++i) {
    idle.emplace_back(server->port());
    requests += fmt::format("GET /{} HTTP/1.1\r\nContent-Length: 1\r\n\r\n.", i);
  }
  EXPECT_THAT(exchange(requests), EndsWith("GET|/99||."));
  server->stop();
}

TEST_F(Http, AReplyToHeadHasALengthAndNoBody) {
  EXPECT_THAT(exchange("HEAD / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n"),
              HasSubstr("Content-Length: 8\r\n\r\nHTTP/1.1 200 "));
}

TEST_F(Http, AnExceptionLeaksNothing) {
  const std::string reply = exchange("GET /throw HTTP/1.1\r\n\r\n");
  EXPECT_THAT(reply, StartsWith("HTTP/1.1 500 "));
  EXPECT_THAT(reply, Not(HasSubstr("secret")));
}

TEST_F(Http, TwoServersCannotShareAPort) {
  EXPECT_THAT(message_of(HttpServer::bind({"127.0.0.1", server->port()}, {})), HasSubstr("already in use"));
}

TEST_F(Http, TheClientAddsOnlyItsPrefixAndCredentials) {
  PooledClient client(url("me:pw@", "/prom"), kMinute);
  const std::pair<HttpRequest, const char*> cases[] = {
      {{"GET", "/?q=a+%2B+b"}, "GET|/prom/?q=a+%2B+b|Basic bWU6cHc=|"},
      {{"POST", "/gzip", {{"Authorization", "own"}}, "body"}, "POST|/prom/gzip|own|body"},
  };
  for (const auto& [request, echo] : cases) {
    const Result<HttpResponse> reply = client.send(request);
    EXPECT_EQ(reply.ok() ? reply->body : reply.error().message, echo);
  }
  EXPECT_THAT(client.url(), Not(HasSubstr("pw")));
}

TEST_F(Http, TheClientOutlastsARestartAndNamesAServerThatIsDown) {
  PooledClient client(url(), kMinute);
  ASSERT_EQ(message_of(client.send({"GET", "/"})), "ok");
  server->stop();
  start(server->port());
  EXPECT_EQ(message_of(client.send({"GET", "/"})), "ok");
  server->stop();
  EXPECT_THAT(message_of(client.send({"GET", "/"})), HasSubstr(client.url() + " is unreachable"));
}

}  // namespace
}  // namespace sketchcar
