// cpp-httplib accepts connections, frames bodies and writes responses. It is shown only the framing of each
// request, because given the rest it caps the target at 8 KiB, refuses a second "?", percent-decodes header
// values, inflates bodies past any limit, compresses responses (with brotli, a second a megabyte) and slices
// them by Range. Its packaged build cannot be configured otherwise.

#include "sidecar/http/server.h"

#include <httplib.h>

#include <cerrno>
#include <limits>
#include <optional>
#include <system_error>

#include "sidecar/http/connection.h"
#include "sidecar/http/connection_threads.h"
#include "sidecar/http/request_head.h"
#include "sidecar/log.h"

namespace sketchcar {
namespace {

HttpResponse body_too_large(std::size_t limit) {
  return text_response(413, fmt::format("the body exceeds limits.max_body_bytes, which is {} bytes", limit));
}

/// One request and its response, as the stream that the library works on.
class Exchange final : public httplib::Stream {
 public:
  Exchange(Connection& connection, Result<RequestHead> head, std::size_t max_body_bytes,
           const HttpServer::Screen& screen)
      : connection_(connection), max_body_bytes_(max_body_bytes), wire_budget_(2 * max_body_bytes + 1024) {
    if (!head.ok()) {
      refusal_ = text_response(head.error().code == ErrorCode::kTooLarge ? 431 : 400, head.error().message);
    } else if (auto refusal = screen ? screen(head->request) : std::nullopt) {
      refuse(std::move(head->request), *std::move(refusal));
    } else if (head->body_bytes > max_body_bytes) {
      refuse(std::move(head->request), body_too_large(max_body_bytes));
    } else {
      head_ = *std::move(head);
    }
    const bool is_head = head_.request.method == "HEAD";
    if (is_head && head_.body_bytes != 0U) head_.keeps_alive = false;  // The library would not read it.
    // Any other method passes for POST, whose body is always read.
    framing_ = fmt::format("{} / HTTP/1.1\r\n{}{}\r\n\r\n", is_head ? "HEAD" : "POST",
                           head_.expects_continue ? "Expect: 100-continue\r\n" : "",
                           head_.body_bytes ? fmt::format("Content-Length: {}", *head_.body_bytes)
                                            : "Transfer-Encoding: chunked");
  }

  bool keeps_alive() const { return head_.keeps_alive && !refusal_; }

  void report_refusal(const HttpServer::Refused& refused) const {
    if (refused && refusal_ && refused_head_) refused(*refused_head_, refusal_->status);
  }

  void read_body(const httplib::ContentReader& reader) {
    std::string& body = head_.request.body;
    body.reserve(std::min<std::size_t>(head_.body_bytes.value_or(0), kMebibyte));
    const bool is_whole = reader([&](const char* data, std::size_t size) {
      if (body.size() + size > max_body_bytes_) refuse_body(body_too_large(max_body_bytes_));
      if (!refusal_) body.append(data, size);
      return !refusal_;
    });
    if (!is_whole && !refusal_) refuse_body(text_response(400, "the body is cut short or wrongly chunked"));
  }

  void respond(const HttpServer::Handler& handler, httplib::Response& to) {
    const bool closes_unannounced = refusal_ && head_.keeps_alive;
    HttpResponse response = refusal_ ? *refusal_ : handler(std::move(head_.request));
    to.status = response.status;
    for (const auto& [name, value] : response.headers.fields()) to.set_header(name, value);
    if (closes_unannounced) to.set_header("Connection", "close");
    to.body = std::move(response.body);
  }

  ssize_t read(char* to, std::size_t size) override {
    if (framing_read_ < framing_.size()) {
      const std::size_t count = framing_.copy(to, size, framing_read_);
      framing_read_ += count;
      return static_cast<ssize_t>(count);
    }
    // The budget bounds what surrounds the chunks, for which the library has no limit.
    const std::size_t count = wire_budget_ == 0 ? 0 : connection_.read(to, std::min(size, wire_budget_));
    wire_budget_ -= count;
    return count == 0 ? -1 : static_cast<ssize_t>(count);
  }
  ssize_t write(const char* from, std::size_t size) override {
    return connection_.write({from, size}) ? static_cast<ssize_t>(size) : -1;
  }
  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return connection_.socket(); }

 private:
  void refuse(HttpRequest head, HttpResponse refusal) {
    refused_head_ = std::move(head);
    refusal_ = std::move(refusal);
  }

  void refuse_body(HttpResponse refusal) {
    refuse({head_.request.method, head_.request.target, head_.request.headers}, std::move(refusal));
  }

  Connection& connection_;
  const std::size_t max_body_bytes_;
  std::size_t wire_budget_;
  RequestHead head_;
  std::optional<HttpResponse> refusal_;
  std::optional<HttpRequest> refused_head_;  // Nothing where the head itself is at fault.
  std::string framing_;
  std::size_t framing_read_ = 0;
};

// The library's handlers take no context, but run on the thread that gave it the request.
thread_local Exchange* current_exchange = nullptr;

void report_exception(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    log_error("a request failed: {}", error.what());
  }
}

}  // namespace

class HttpServer::Listener final : private httplib::Server {
 public:
  Listener(HttpServerLimits limits, std::optional<TlsContext> tls)
      : limits_(limits),
        tls_(std::move(tls)),
        threads_(limits.max_connections, [this](int socket) { serve(socket); }) {
    new_task_queue = [] { return new httplib::ThreadPool(1); };  // It only hands sockets to `threads_`.
    set_keep_alive_timeout(Connection::kIdleLimit / kSecond);    // These two are only announced.
    set_keep_alive_max_count(std::numeric_limits<int>::max());
    // The library's own choice, SO_REUSEPORT, would let a second process bind and take half the writes.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    Get("/", [this](const httplib::Request&, httplib::Response& to) { respond(to); });
    Post("/", [this](const httplib::Request&, httplib::Response& to, const httplib::ContentReader& reader) {
      current_exchange->read_body(reader);
      respond(to);
    });
    set_exception_handler(
        [this](const httplib::Request&, httplib::Response& to, const std::exception_ptr& what) {
          threads_.set_busy(current_exchange->socket(), false);
          report_exception(what);
          to.status = 500;
          to.set_content("internal error; see Sketchcar's log\n", "text/plain");
        });
  }
  ~Listener() override { end(); }

  Status bind(const ListenAddress& address) {
    errno = 0;
    port_ = address.port == 0 ? bind_to_any_port(address.host) : address.port;
    if (port_ < 0 || (address.port != 0 && !bind_to_port(address.host, port_))) {
      const std::string cause = errno == 0 ? "unknown host" : std::generic_category().message(errno);
      return make_error(ErrorCode::kUnavailable, "cannot listen on {}:{}: {}", address.host, address.port,
                        cause);
    }
    ::listen(svr_sock_, SOMAXCONN);  // The library's backlog is 5.
    return {};
  }

  int port() const { return port_; }

  void begin(HttpServer::Handler handler, HttpServer::Screen screen, HttpServer::Refused refused) {
    refused_ = std::move(refused);
    screen_ = std::move(screen);
    handler_ = std::move(handler);
    acceptor_ = std::thread([this] {
      if (!listen_after_bind()) log_error("port {} no longer accepts connections", port_);
    });
  }

  void end() {
    // What Server::stop() does, but that has no effect until the accepting thread is under way.
    if (const socket_t socket = svr_sock_.exchange(INVALID_SOCKET); socket != INVALID_SOCKET) {
      shutdown(socket, SHUT_RDWR);
      close(socket);
    }
    if (acceptor_.joinable()) acceptor_.join();
    threads_.stop();
  }

 private:
  // The library's version polls an idle connection every 10 ms, and reads bodies 4 KiB to a system call.
  bool process_and_close_socket(socket_t socket) override { return threads_.start(socket); }

  void respond(httplib::Response& to) {
    threads_.set_busy(current_exchange->socket(), true);
    current_exchange->report_refusal(refused_);
    current_exchange->respond(handler_, to);
    threads_.set_busy(current_exchange->socket(), false);
  }

  // A template, so as to suit Debian 12's library and Debian 13's, which also takes both ends' addresses.
  static bool process(auto& self, Exchange& exchange) {
    const bool closes = !exchange.keeps_alive();
    bool unused = false;
    if constexpr (requires { self.process_request(exchange, closes, unused, nullptr); }) {
      return self.process_request(exchange, closes, unused, nullptr);
    } else {
      return self.process_request(exchange, "", 0, "", 0, closes, unused, nullptr);
    }
  }

  void serve(int socket) {
    if (!tls_) return serve(Connection(socket, std::nullopt));
    if (Result<TlsSession> session = tls_->accept(socket); session.ok())
      serve(Connection(socket, *std::move(session)));
  }

  void serve(Connection connection) {
    while (svr_sock_ != INVALID_SOCKET) {
      const Result<std::string_view> text = connection.read_head();
      if (!text.ok() && text.error().code != ErrorCode::kTooLarge) return;
      Exchange exchange(connection, text.ok() ? parse_request_head(*text) : text.error(),
                        limits_.max_body_bytes, screen_);
      current_exchange = &exchange;
      const bool is_answered = process(*this, exchange);
      current_exchange = nullptr;
      if (!is_answered || !connection.flush()) return;
      if (!exchange.keeps_alive()) return connection.linger();
    }
  }

  const HttpServerLimits limits_;
  const std::optional<TlsContext> tls_;
  int port_ = 0;
  HttpServer::Screen screen_;
  HttpServer::Refused refused_;
  HttpServer::Handler handler_;
  ConnectionThreads threads_;
  std::thread acceptor_;
};

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}
HttpServer::~HttpServer() = default;

Result<std::unique_ptr<HttpServer>> HttpServer::bind(const ListenAddress& address, HttpServerLimits limits,
                                                     const TlsFiles& tls) {
  std::optional<TlsContext> context;
  if (!tls.cert_file.empty()) {
    ASSIGN_OR_RETURN(context, TlsContext::load(tls));
  }
  auto listener = std::make_unique<Listener>(limits, std::move(context));
  RETURN_IF_ERROR(listener->bind(address));
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(listener)));
}

Result<std::unique_ptr<HttpServer>> HttpServer::bind(const Settings& settings) {
  return bind(settings.listen, {settings.limits.max_body_bytes, settings.limits.max_connections},
              settings.security.tls);
}

int HttpServer::port() const { return listener_->port(); }
void HttpServer::start(Handler handler, Screen screen, Refused refused) {
  listener_->begin(std::move(handler), std::move(screen), std::move(refused));
}
void HttpServer::stop() { listener_->end(); }

}  // namespace sketchcar
