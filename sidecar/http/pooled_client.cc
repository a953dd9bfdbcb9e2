#include "sidecar/http/pooled_client.h"

#include <fcntl.h>
#include <httplib.h>
#include <openssl/x509.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <list>
#include <optional>

#include "promql/model/allowance.h"
#include "sidecar/http/authorization.h"

namespace sketchcar {
namespace {

using Steady = std::chrono::steady_clock;

constexpr Millis kConnectTimeout = 3 * kSecond;
constexpr std::size_t kMaxIdleConnections = 32;
/// Past a deadline that it was told of, the server's own error is on its way.
constexpr std::chrono::milliseconds kDeadlineGrace(250);

HttpResponse head_of(const httplib::Response& response) {
  HttpResponse head{.status = response.status};
  for (const auto& [name, value] : response.headers) head.headers.add(name, value);
  return head;
}

// A template, because only newer versions of the library have an error of their own for a wrong name.
template <typename Error>
bool is_about_certificate(Error error) {
  if constexpr (requires { Error::SSLServerHostnameVerification; }) {
    if (error == Error::SSLServerHostnameVerification) return true;
  }
  return error == Error::SSLServerVerification;
}

std::string certificate_fault(const httplib::Client& client) {
  switch (const long result = client.get_openssl_verify_result()) {
    // The library checks the name by itself, once OpenSSL has accepted the chain.
    case X509_V_OK: return "it is for another host than the URL's";
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return fmt::format("{}; tls.ca_file must hold the authority that signed it",
                         X509_verify_cert_error_string(result));
    default: return X509_verify_cert_error_string(result);
  }
}

/// Shuts a client's socket down when the caller leaves. The library's own way would wait for a connection to
/// be made, and miss a request that is about to start.
class HangUp {
 public:
  HangUp(httplib::Client& client, const std::stop_token& departure)
      : client_(client), on_departure_(departure, [this] { note_departure(); }) {
    if (!departure.stop_possible()) return;
    if (client.is_socket_open() != 0) follow(client.socket());
    client.set_socket_options([this](socket_t socket) { follow(socket); });
  }
  HangUp(const HangUp&) = delete;
  HangUp& operator=(const HangUp&) = delete;
  ~HangUp() {
    client_.set_socket_options(nullptr);
    follow(-1);
  }

 private:
  // By a descriptor of its own, since the library may close its one at any time.
  void follow(int socket) {
    const std::lock_guard lock(mutex_);
    if (socket_ >= 0) close(socket_);
    socket_ = socket < 0 ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (has_left_ && socket_ >= 0) shutdown(socket_, SHUT_RDWR);
  }

  void note_departure() {
    const std::lock_guard lock(mutex_);
    has_left_ = true;
    if (socket_ >= 0) shutdown(socket_, SHUT_RDWR);
  }

  httplib::Client& client_;
  std::mutex mutex_;  // Guards the next two.
  int socket_ = -1;
  bool has_left_ = false;
  std::stop_callback<std::function<void()>> on_departure_;
};

/// One try at a request, and how far it came.
struct Attempt {
  std::optional<HttpResponse> head;
  Status sink_status;
  httplib::Error error = httplib::Error::Success;
  Steady::time_point last_progress = Steady::now();

  bool run(httplib::Client& client, httplib::Request request, const HttpClient::BodySink& sink) {
    request.response_handler = [this](const httplib::Response& response) {
      head = head_of(response);
      last_progress = Steady::now();
      return true;
    };
    request.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
      sink_status = sink(*head, {data, size});
      last_progress = Steady::now();
      return sink_status.ok();
    };
    httplib::Response response;
    if (!client.send(request, response, error)) return false;
    if (!head) head = head_of(response);  // The handler is skipped for a reply that can have no body.
    return true;
  }
};

}  // namespace

class PooledClient::Pool {
 public:
  Pool(ServerUrl url, Millis timeout, ClientSecurity security, std::string tenant)
      : url_(std::move(url)),
        name_(url_.without_credentials()),
        timeout_(timeout),
        security_(std::move(security)),
        tenant_(std::move(tenant)) {
    if (!url_.user.empty()) security_.credentials = Credentials{url_.user, url_.password};
    std::signal(SIGPIPE, SIG_IGN);  // The library writes to its sockets without MSG_NOSIGNAL.
  }

  const std::string& name() const { return name_; }

  Result<HttpResponse> stream(const HttpRequest& request, const BodySink& sink) {
    for (bool may_reuse = true;; may_reuse = false) {
      const Caller& caller = request.caller;
      if (caller.has_left()) return caller.why_overdue();
      const Lease lease(*this, may_reuse);
      if (is_aborted_) return unreachable("Sketchcar is stopping");
      if (!lease.client().is_valid()) return unreachable("the URL or the client certificate is not usable");
      const bool is_reused = lease.client().is_socket_open() != 0;
      set_timeouts(lease.client(), caller);
      const HangUp hang_up(lease.client(), caller.departure);
      Attempt attempt;
      // A body that ends with its connection would seem whole after a hang-up.
      if (attempt.run(lease.client(), translate(request), sink) && !caller.has_left())
        return *std::move(attempt.head);
      RETURN_IF_ERROR(attempt.sink_status);
      if (is_aborted_) return unreachable("Sketchcar is stopping");
      if (caller.is_overdue()) return caller.why_overdue();
      const bool broke = attempt.error == httplib::Error::Read || attempt.error == httplib::Error::Write;
      if (broke && Steady::now() - attempt.last_progress >= timeout_) {
        return make_error(ErrorCode::kTimeout, "upstream {} sent nothing for {} ms", name_, timeout_.count());
      }
      if (!broke || !is_reused || attempt.head)
        return unreachable(describe(attempt.error, lease.client(), !is_reused && !attempt.head));
    }
  }

  void abort() {
    std::unique_lock lock(mutex_);
    is_aborted_ = true;
    // stop() misses a request that is just about to start, so it is repeated.
    while (!busy_.empty()) {
      for (httplib::Client& client : busy_) client.stop();
      returned_.wait_for(lock, std::chrono::milliseconds(10));
    }
  }

 private:
  /// The sole use of one connection. The library's client would make concurrent requests wait in turn.
  class Lease {
   public:
    Lease(Pool& pool, bool may_reuse) : pool_(pool) {
      std::list<httplib::Client> taken;
      std::unique_lock lock(pool.mutex_);
      if (may_reuse && !pool.idle_.empty()) {
        taken.splice(taken.begin(), pool.idle_, pool.idle_.begin());
      } else {
        lock.unlock();
        pool.configure(
            taken.emplace_back(pool.url_.origin, pool.security_.tls.cert_file, pool.security_.tls.key_file));
        lock.lock();
      }
      client_ = taken.begin();
      pool.busy_.splice(pool.busy_.begin(), taken);
    }
    Lease(const Lease&) = delete;
    ~Lease() {
      const std::lock_guard lock(pool_.mutex_);
      if (client_->is_valid() && client_->is_socket_open() != 0 && pool_.idle_.size() < kMaxIdleConnections) {
        pool_.idle_.splice(pool_.idle_.begin(), pool_.busy_, client_);
      } else {
        pool_.busy_.erase(client_);
      }
      pool_.returned_.notify_all();
    }
    httplib::Client& client() const { return *client_; }

   private:
    Pool& pool_;
    std::list<httplib::Client>::iterator client_;
  };

  void configure(httplib::Client& client) const {
    if (!client.is_valid()) return;
    if (!security_.tls.ca_file.empty()) client.set_ca_cert_path(security_.tls.ca_file);
    client.set_keep_alive(true);
    client.set_tcp_nodelay(true);  // Or each request on a kept connection stalls for 40 ms.
    client.set_url_encode(false);  // Or "+" is encoded again.
    client.set_decompress(false);  // Or the body no longer matches its headers.
  }

  void set_timeouts(httplib::Client& client, const Caller& caller) const {
    std::chrono::milliseconds timeout = timeout_;
    if (caller.deadline) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*caller.deadline - Steady::now());
      timeout = std::min(timeout, std::max(left, {}) + kDeadlineGrace);
    }
    client.set_connection_timeout(std::min(timeout, std::chrono::milliseconds(kConnectTimeout)));
    client.set_read_timeout(timeout);
    client.set_write_timeout(timeout);
  }

  httplib::Request translate(const HttpRequest& request) const {
    httplib::Request translated;
    translated.method = request.method;
    translated.path = url_.path + request.target;
    // The library would make several copies of a body that it is given whole.
    translated.content_length_ = request.body.size();
    if (!request.body.empty()) {
      translated.content_provider_ = [&request](std::size_t offset, std::size_t size, httplib::DataSink& to) {
        to.write(request.body.data() + offset, size);  // It notes a failure by itself.
        return true;
      };
    }
    for (const auto& [name, value] : request.headers.fields()) translated.set_header(name, value);
    if (security_.credentials && !translated.has_header(kAuthorizationHeader))
      translated.set_header(kAuthorizationHeader, authorization_for(*security_.credentials));
    if (!tenant_.empty() && !translated.has_header(kTenantHeader))
      translated.set_header(kTenantHeader, tenant_);
    return translated;
  }

  std::string describe(httplib::Error error, const httplib::Client& client, bool never_replied) const {
    if (is_about_certificate(error))
      return "its certificate cannot be verified: " + certificate_fault(client);
    // A server turns down a client's certificate in the handshake of TLS 1.2, but after that of TLS 1.3.
    const std::string_view suspicion =
        security_.tls.cert_file.empty()
            ? "want a client certificate, for which set tls.cert_file and tls.key_file"
            : "not accept the client certificate in tls.cert_file";
    switch (error) {
      case httplib::Error::Connection: return "cannot connect";
      case httplib::Error::ConnectionTimeout: return "connecting timed out";
      case httplib::Error::SSLLoadingCerts: return "the authorities in tls.ca_file cannot be loaded";
      case httplib::Error::SSLConnection:
        return fmt::format("the TLS handshake failed; it may speak plain HTTP, or {}", suspicion);
      default:
        return never_replied && url_.origin.starts_with("https://")
                   ? fmt::format("a new TLS connection broke before any reply; it may {}", suspicion)
                   : "the connection broke before the reply was complete";
    }
  }

  Error unreachable(std::string_view cause) const {
    return make_error(ErrorCode::kUnavailable, "upstream {} is unreachable: {}", name_, cause);
  }

  const ServerUrl url_;
  const std::string name_;
  const std::chrono::milliseconds timeout_;
  ClientSecurity security_;
  const std::string tenant_;
  std::atomic<bool> is_aborted_ = false;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::list<httplib::Client> idle_;  // The most recently used comes first.
  std::list<httplib::Client> busy_;
};

PooledClient::PooledClient(ServerUrl url, Millis timeout, ClientSecurity security, std::string tenant)
    : pool_(std::make_unique<Pool>(std::move(url), timeout, std::move(security), std::move(tenant))) {}
PooledClient::~PooledClient() = default;

const std::string& PooledClient::url() const { return pool_->name(); }

Result<HttpResponse> PooledClient::send(const HttpRequest& request) {
  std::string body;
  const std::shared_ptr<Allowance> allowance = request.caller.new_allowance();
  const auto collect = [&](const HttpResponse& /*head*/, std::string_view piece) -> Status {
    if (body.size() + piece.size() > kMaxReplyBytes) {
      return make_error(ErrorCode::kTooLarge, "the reply of upstream {} exceeds {} MiB; ask it directly",
                        url(), kMaxReplyBytes >> 20);
    }
    RETURN_IF_ERROR(allowance->keep(2 * piece.size()));  // A string has two copies while it moves.
    body += piece;
    return {};
  };
  ASSIGN_OR_RETURN(HttpResponse response, stream(request, collect));
  response.body = std::move(body);
  response.allowance = allowance;
  return response;
}

Result<HttpResponse> PooledClient::stream(const HttpRequest& request, const BodySink& sink) {
  return pool_->stream(request, sink);
}

void PooledClient::abort() { pool_->abort(); }

}  // namespace sketchcar
