// Boost.Beast reads and writes HTTP, and Asio does TLS. Both compile slowly, so only this file includes them.
// cpp-httplib's server will not do: its packaged build caps a target at 8 KiB, inflates bodies past any
// limit, and does not tell a handler that its caller has left.

#define BOOST_ASIO_NO_DEPRECATED

#include "sidecar/http/server.h"

#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_prefix.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/write.hpp>
#include <limits>
#include <utility>

#include "promql/model/ascii.h"
#include "sidecar/http/compression.h"
#include "sidecar/http/connections.h"
#include "sidecar/http/seldom.h"
#include "sidecar/http/tls.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Failure = boost::system::error_code;
using Text = boost::beast::string_view;

constexpr std::size_t kMaxHeadBytes = kMebibyte;  // As in Prometheus.
constexpr std::size_t kMaxFields = 1000;
constexpr std::size_t kHeadBufferBytes = 4 << 10;
constexpr std::size_t kBodyBufferBytes = 64 << 10;
constexpr std::size_t kKeptStackBytes = 48 << 10;
/// A connection's stack and buffers, and a request and response of ordinary size.
constexpr std::size_t kConnectionBytes = 80 << 10;
constexpr std::size_t kOrdinaryBytes = 8 << 10;
constexpr std::size_t kTlsBytes = 128 << 10;
/// Of a request: as it came, as it is parsed or logged, and as it is sent on.
constexpr std::size_t kCopies = 3;

/// What every connection of one server shares.
struct Service {
  HttpServerLimits limits;
  std::shared_ptr<QueryBudget> memory;
  asio::io_context io;  // Sockets need one, but nothing here is asynchronous.
  std::optional<Live<TlsContext>> tls;
  HttpServer::Handler handler;
  HttpServer::Screen screen;
  HttpServer::Refused refused;
};

/// Gives back the pages of this thread's stack that a deeply nested query has touched.
void shrink_stack() {
  static const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  thread_local char* const lowest = [] {
    void* address = nullptr;
    std::size_t bytes = 0;
    if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &address, &bytes);
      pthread_attr_destroy(&attributes);
    }
    return static_cast<char*>(address);
  }();
  if (lowest == nullptr) return;
  const auto unused = static_cast<std::size_t>(static_cast<char*>(__builtin_frame_address(0)) - lowest);
  if (unused > kKeptStackBytes)
    madvise(lowest, (unused - kKeptStackBytes) / page_bytes * page_bytes, MADV_DONTNEED);
}

/// A peer's socket, with or without TLS, as the blocking stream that Beast works on.
class Wire {
 public:
  Wire(Peer& peer, asio::io_context& io, const Tcp& protocol)
      : peer_(peer), socket_(io, protocol, peer.socket()) {
    Failure ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    address_ = socket_.remote_endpoint(ignored).address().to_string();
  }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() {
    Failure ignored;
    socket_.release(ignored);
  }

  const std::string& address() const { return address_; }

  /// Where the peer speaks plain text instead, this says nothing and is_secure() stays false.
  bool shake_hands(const TlsContext& certificate) {
    asio::ssl::context context(certificate.share());  // The stream takes a reference of its own.
    constexpr char kHandshakeRecord = 0x16;
    const Peer::Wait wait(peer_);
    Failure failure;
    char first = 0;
    socket_.receive(asio::buffer(&first, 1), Tcp::socket::message_peek, failure);
    if (!failure && first == kHandshakeRecord)
      tls_.emplace(socket_, context).handshake(asio::ssl::stream_base::server, failure);
    return !failure;
  }
  bool is_secure() const { return tls_.has_value(); }

  std::size_t read_some(asio::mutable_buffer to, Failure& failure) {
    const Peer::Wait wait(peer_);
    return tls_ ? tls_->read_some(to, failure) : socket_.read_some(to, failure);
  }

  template <typename Buffers>
  std::size_t write_some(const Buffers& from, Failure& failure) {
    constexpr std::size_t kMostBytes = 512 << 10;  // Each call that returns is a sign of progress.
    const Peer::Wait wait(peer_);
    const auto part = boost::beast::buffers_prefix(kMostBytes, from);
    return tls_ ? tls_->write_some(part, failure) : socket_.write_some(part, failure);
  }
  template <typename Buffers>
  std::size_t write_some(const Buffers& from);  // Beast wants it declared.

  /// Ends the output and briefly discards input. Closing with input unread would reset the connection,
  /// and the peer could lose the response.
  void linger() {
    const Peer::Wait wait(peer_);
    Failure ignored;
    if (tls_) {
      SSL_set_shutdown(tls_->native_handle(), SSL_RECEIVED_SHUTDOWN);  // Or it waits for the peer's.
      tls_->shutdown(ignored);
    }
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    const timeval patience{.tv_sec = 1};
    setsockopt(peer_.socket(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const auto deadline = Peer::Steady::now() + std::chrono::seconds(5);
    std::array<char, 16 << 10> discarded{};
    while (recv(peer_.socket(), discarded.data(), discarded.size(), 0) > 0 &&
           Peer::Steady::now() < deadline) {
    }
  }

 private:
  Peer& peer_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  std::string address_;
};

/// Puts what Beast parses straight into an HttpRequest.
class RequestParser final : public http::basic_parser<true> {
 public:
  RequestParser() {
    header_limit(2 * kMaxHeadBytes);  // Both sizes are checked as bytes arrive.
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  HttpRequest request;
  int version = 11;

 private:
  void on_request_impl(http::verb, Text method, Text target, int given_version, Failure&) override {
    request.method = method;
    request.target = target;
    version = given_version;
  }
  void on_field_impl(http::field field, Text name, Text value, Failure& failure) override {
    if (is_header_done()) return;  // A trailer, which the screen has not seen.
    // Beast would take any other coding to mean that there is no body.
    if (field == http::field::transfer_encoding && !equals_ignoring_case(value, "chunked"))
      failure = http::error::bad_transfer_encoding;
    if (request.headers.fields().size() == kMaxFields) failure = http::error::header_limit;
    request.headers.add(name, value);
  }
  std::size_t on_body_impl(Text piece, Failure&) override {
    request.body += piece;
    return piece.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text piece, Failure& failure) override {
    return on_body_impl(piece, failure);
  }
  void on_response_impl(int, Text, int, Failure&) override {}
  void on_header_impl(Failure&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Failure&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}
};

/// One request and its response.
class Exchange {
 public:
  Exchange(const Service& service, Peer& peer, Wire& wire, boost::beast::flat_buffer& input)
      : service_(service), peer_(peer), wire_(wire), input_(input), memory_(service.memory.get()) {}

  /// Returns whether the connection may take another request.
  bool run() {
    peer_.enter(Peer::Phase::kIdle);
    if (!await_request()) return false;
    peer_.enter(Peer::Phase::kReceiving);
    const Refusal refusal = receive();
    const bool is_head = parser_.request.method == "HEAD";
    const std::string accept_encoding(parser_.request.headers.get("Accept-Encoding"));
    peer_.enter(Peer::Phase::kWorking);
    HttpResponse response = refusal ? *refusal : handle();

    // A stream may still be sending the request on.
    const std::size_t held =
        (response.rest ? counted_bytes_ : 0) + (response.allowance ? 0 : response.body.size());
    // Moved out, since a string that is assigned to keeps its buffer.
    std::exchange(parser_.request, {});
    if (refusal) input_.clear();
    if (input_.capacity() > 2 * kHeadBufferBytes) input_.shrink_to_fit();
    memory_.reset(held > kOrdinaryBytes ? held : 0);
    if (is_worth_compressing(response, accept_encoding, wire_.address()) &&
        memory_.try_add(kCompressionBytes))
      compress(response);
    const bool has_end_marker = !response.rest || parser_.version == 11;
    const bool keeps_alive = !refusal && parser_.keep_alive() && has_end_marker && !peer_.must_close();
    peer_.set_holds_much(held > kMebibyte || response.allowance);
    peer_.enter(Peer::Phase::kSending);
    if (!send(response, is_head, keeps_alive)) return false;
    if (keeps_alive) return true;
    std::exchange(response, {});
    memory_.reset(0);
    peer_.enter(Peer::Phase::kIdle);
    wire_.linger();
    return false;
  }

 private:
  using Refusal = std::optional<HttpResponse>;

  bool read_more(std::size_t most_bytes) {
    Failure failure;
    const std::size_t count = wire_.read_some(input_.prepare(most_bytes), failure);
    input_.commit(count);
    return !failure;
  }

  // Some clients end a body with a line break that it does not count.
  bool await_request() {
    while (input_.size() > 0 || read_more(kHeadBufferBytes)) {
      const char first = *static_cast<const char*>(input_.data().data());
      if (first != '\r' && first != '\n') return true;
      input_.consume(1);
    }
    return false;
  }

  Refusal count(std::size_t bytes) {
    if (kCopies * bytes <= counted_bytes_) return std::nullopt;
    counted_bytes_ = kCopies * bytes;
    peer_.set_holds_much(counted_bytes_ > kMebibyte);
    if (counted_bytes_ <= kOrdinaryBytes) return std::nullopt;
    // Requests that grow as they arrive would otherwise wait for each other's memory.
    const bool may_wait = memory_.bytes() <= 4 * kBodyBufferBytes;
    const Status status = memory_.grow_to(counted_bytes_ + kBodyBufferBytes, may_wait);
    if (status.ok()) return std::nullopt;
    HttpResponse refusal = text_response(503, status.error().message);
    refusal.headers.add("Retry-After", "1");
    return refusal;
  }

  Refusal check_sizes() {
    constexpr std::size_t kBytesPerField = 128;
    const std::size_t limit = service_.limits.max_body_bytes;
    const HttpRequest& request = parser_.request;
    if (!parser_.is_header_done()) {
      if (head_bytes_ + input_.size() > kMaxHeadBytes)
        return text_response(
            431, fmt::format("the request line and headers exceed {} bytes; use POST", kMaxHeadBytes));
      return count(head_bytes_ + input_.size() + request.headers.fields().size() * kBytesPerField);
    }
    const std::uint64_t body_bytes = parser_.content_length().value_or(request.body.size());
    if (body_bytes > limit)
      return text_response(413,
                           fmt::format("the body exceeds limits.max_body_bytes, which is {} bytes", limit));
    if (parser_.chunked() && input_.size() > kMaxHeadBytes)
      return text_response(400, "the body is wrongly chunked");
    return count(head_bytes_ + body_bytes + (parser_.chunked() ? input_.size() : 0));
  }

  /// Gives the parser what has arrived, or else waits for more.
  Refusal advance() {
    const bool is_in_head = !parser_.is_header_done();
    Failure failure = http::error::need_more;
    if (input_.size() > 0) {
      failure = {};
      const std::size_t used = parser_.put(input_.data(), failure);
      input_.consume(used);
      if (is_in_head) head_bytes_ += used;
    }
    if (!failure) return std::nullopt;
    if (failure != http::error::need_more)
      return text_response(400, fmt::format("the request is not valid HTTP/1: {}", failure.message()));
    const std::uint64_t expected =
        is_in_head ? input_.size() : parser_.content_length().value_or(kBodyBufferBytes);
    if (read_more(std::clamp<std::uint64_t>(expected, kHeadBufferBytes, kBodyBufferBytes)))
      return std::nullopt;
    // Where it is the server that has stopped listening, the sender must not take its request for a bad one.
    return peer_.must_close() ? text_response(503, "Sketchcar is closing the connection; send it again")
                              : text_response(400, "the request is cut short");
  }

  Refusal receive() {
    if (service_.tls && !wire_.is_secure()) return text_response(400, "this port speaks TLS; use https");
    while (!parser_.is_header_done()) {
      if (Refusal refusal = check_sizes()) return refusal;
      if (Refusal refusal = advance()) return refusal;
    }
    HttpRequest& request = parser_.request;
    request.caller = {.departure = peer_.departure(), .memory = service_.memory};
    Refusal refusal = service_.screen ? service_.screen(request) : std::nullopt;
    if (!refusal) refusal = receive_body();
    if (refusal && service_.refused) service_.refused(request, refusal->status);
    return refusal;
  }

  Refusal receive_body() {
    if (Refusal refusal = check_sizes()) return refusal;
    if (parser_.is_done()) return std::nullopt;
    parser_.request.body.reserve(parser_.content_length().value_or(0));
    if (equals_ignoring_case(parser_.request.headers.get("Expect"), "100-continue")) {
      constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
      Failure ignored;  // The next read fails too.
      asio::write(wire_, asio::buffer(kContinue), ignored);
    }
    while (!parser_.is_done()) {
      if (Refusal refusal = advance()) return refusal;
      if (Refusal refusal = check_sizes()) return refusal;
    }
    return std::nullopt;
  }

  HttpResponse handle() {
    try {
      return service_.handler(std::move(parser_.request));
    } catch (const std::exception& error) {
      log_error("a request failed: {}", error.what());
      return text_response(500, "internal error; see Sketchcar's log");
    }
  }

  bool send(HttpResponse& response, bool is_head, bool keeps_alive) {
    http::response<http::buffer_body> message;
    message.version(parser_.version);
    message.result(response.status);
    for (const auto& [name, value] : response.headers.fields()) {
      if (value.find_first_of("\r\n") == std::string::npos) message.insert(name, value);
    }
    message.keep_alive(keeps_alive);
    const bool can_have_body = response.status != 204 && response.status != 304;
    if (can_have_body && !response.rest) message.content_length(response.body.size());
    const bool sends_body = can_have_body && !is_head;
    if (sends_body && response.rest && parser_.version == 11) message.chunked(true);

    http::response_serializer<http::buffer_body> serializer(message);
    for (std::string& piece = response.body;;) {
      const bool has_piece = sends_body && !piece.empty();
      message.body() = {has_piece ? piece.data() : nullptr, has_piece ? piece.size() : 0,
                        has_piece && response.rest};
      Failure failure;
      http::write(wire_, serializer, failure);
      if (failure != http::error::need_buffer) return !failure;
      // With no last chunk, the caller cannot take a part of the body for the whole.
      if (const Status status = response.rest(piece); !status.ok()) {
        log_debug("a response is cut short: {}", status.error().message);
        return false;
      }
    }
  }

  const Service& service_;
  Peer& peer_;
  Wire& wire_;
  boost::beast::flat_buffer& input_;
  MemoryLease memory_;
  RequestParser parser_;
  std::size_t head_bytes_ = 0;
  std::size_t counted_bytes_ = 0;
};

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const HttpServerLimits& limits, const std::optional<TlsContext>& tls)
      : memory(limits.memory_limit_bytes),
        service{limits, memory.budget()},
        connections(limits.max_connections, *service.memory, kConnectionBytes + (tls ? kTlsBytes : 0),
                    [this](Peer& peer) { serve(peer); }),
        acceptor_(service.io) {
    if (tls) service.tls.emplace(*tls);
  }
  ~Listener() {
    stop_accepting();
    connections.stop();
  }

  /// Throws if it cannot.
  void bind(const ListenAddress& address) {
    Failure failure;
    for (const auto& found : Tcp::resolver(service.io).resolve(address.host, std::to_string(address.port))) {
      acceptor_ = Tcp::acceptor(service.io);
      acceptor_.open(found.endpoint().protocol(), failure);
      if (failure) continue;
      acceptor_.set_option(Tcp::acceptor::reuse_address(true));
      if (found.endpoint().address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false));
      acceptor_.bind(found.endpoint(), failure);
      if (!failure || failure == asio::error::address_in_use) break;
    }
    if (failure) throw boost::system::system_error(failure);
    acceptor_.listen();
    endpoint = acceptor_.local_endpoint();
  }

  void start_accepting() {
    accepting_ = std::jthread([this](const std::stop_token& stop) { accept(stop); });
  }

  void stop_accepting() {
    accepting_.request_stop();
    if (acceptor_.is_open()) shutdown(acceptor_.native_handle(), SHUT_RDWR);
    accepting_ = {};
    Failure ignored;
    acceptor_.close(ignored);
  }

  RequestMemory memory;
  Service service;
  Tcp::endpoint endpoint;
  Connections connections;

 private:
  void accept(const std::stop_token& stop) {
    for (Seldom warning; !stop.stop_requested();) {
      const int socket = accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
      const int cause = errno;
      if (socket >= 0) connections.start(socket);
      if (socket >= 0 || cause == EINTR || cause == ECONNABORTED || stop.stop_requested()) continue;
      if (warning.is_due()) {
        log_warning("cannot accept a connection: {}; idle ones are closed to make room",
                    std::generic_category().message(cause));
      }
      // accept4() fails for want of a descriptor even when nobody is waiting.
      pollfd waiting{.fd = acceptor_.native_handle(), .events = POLLIN};
      if (poll(&waiting, 1, -1) > 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(connections.make_way() ? 2 : 50));
    }
  }

  void serve(Peer& peer) {
    try {
      Wire wire(peer, service.io, endpoint.protocol());
      if (service.tls && !wire.shake_hands(service.tls->get())) return;
      boost::beast::flat_buffer input;
      while (Exchange(service, peer, wire, input).run()) {
        shrink_stack();
      }
    } catch (const std::exception& error) {
      log_error("a connection failed: {}", error.what());
    }
  }

  Tcp::acceptor acceptor_;
  std::jthread accepting_;
};

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}
HttpServer::~HttpServer() = default;

Result<std::unique_ptr<HttpServer>> HttpServer::bind(const ListenAddress& address,
                                                     const HttpServerLimits& limits, const TlsFiles& tls) {
  std::optional<TlsContext> context;
  if (!tls.cert_file.empty()) {
    ASSIGN_OR_RETURN(context, TlsContext::load(tls));
  }
  try {
    auto listener = std::make_unique<Listener>(limits, context);
    listener->bind(address);
    return std::unique_ptr<HttpServer>(new HttpServer(std::move(listener)));
  } catch (const boost::system::system_error& error) {
    return make_error(ErrorCode::kUnavailable, "cannot listen on {}:{}: {}", address.host, address.port,
                      error.code().message());
  }
}

Result<std::unique_ptr<HttpServer>> HttpServer::bind(const Settings& settings) {
  return bind(
      settings.listen,
      {settings.limits.max_body_bytes, settings.limits.max_connections, settings.storage.memory_limit_bytes},
      settings.security.tls);
}

Status HttpServer::renew_certificate() {
  const std::optional<Live<TlsContext>>& tls = listener_->service.tls;
  if (!tls) return {};
  ASSIGN_OR_RETURN(TlsContext fresh, TlsContext::load(tls->get().files()));
  tls->change_to(std::move(fresh));
  return {};
}

int HttpServer::port() const { return listener_->endpoint.port(); }

void HttpServer::start(Handler handler, Screen screen, Refused refused) {
  Service& service = listener_->service;
  service.handler = std::move(handler);
  if (surround_) service.handler = std::bind_front(surround_, service.handler);
  service.screen = std::move(screen);
  service.refused = std::move(refused);
  listener_->start_accepting();
}

RequestMemory& HttpServer::memory() { return listener_->memory; }

void HttpServer::drain(Millis limit) {
  listener_->stop_accepting();
  if (!listener_->connections.drain(std::chrono::milliseconds(limit)))
    log_warning("some requests have not ended within {} ms, and are cut short", limit);
}

void HttpServer::stop() {
  listener_->stop_accepting();
  listener_->connections.stop();
}

}  // namespace sketchcar
