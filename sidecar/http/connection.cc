#include "sidecar/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

namespace sketchcar {
namespace {

constexpr std::size_t kFirstBufferBytes = 4096;
constexpr std::size_t kBodyBufferBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxPendingBytes = 4096;

void set_timeout(int socket, int option, Millis limit) {
  const timeval time{.tv_sec = limit / kSecond, .tv_usec = limit % kSecond * 1000};
  setsockopt(socket, SOL_SOCKET, option, &time, sizeof time);
}

// The length of `text` up to and including its first blank line at or after `from`, or 0.
std::size_t head_length(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('\n', from); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    if (text.substr(at).starts_with("\n\r\n")) return at + 3;
    if (text.substr(at).starts_with("\n\n")) return at + 2;
  }
  return 0;
}

}  // namespace

Connection::Connection(int socket, std::optional<TlsSession> tls)
    : socket_(socket), tls_(std::move(tls)), input_(kFirstBufferBytes, '\0') {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  set_timeout(socket, SO_RCVTIMEO, kStallLimit);
  set_timeout(socket, SO_SNDTIMEO, kStallLimit);
}

Connection::Fill Connection::fill() {
  if (!flush()) return Fill::kClosed;  // The peer may be waiting for "100 Continue".
  std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  if (end_ == input_.size()) input_.resize(2 * input_.size());
  while (true) {
    char* const to = input_.data() + end_;
    const std::size_t room = input_.size() - end_;
    const ssize_t count = tls_ ? tls_->read(to, room) : recv(socket_, to, room, 0);
    if (count > 0) {
      end_ += static_cast<std::size_t>(count);
      return Fill::kSome;
    }
    if (count == 0) return Fill::kClosed;
    if (errno != EINTR) return errno == EAGAIN ? Fill::kStalled : Fill::kClosed;
  }
}

Result<std::string_view> Connection::read_head() {
  Millis idle = 0;
  std::size_t searched = 0;
  while (true) {
    while (unread().starts_with('\r') || unread().starts_with('\n')) ++begin_;
    const std::string_view text = unread();
    if (const std::size_t length = head_length(text, searched); length > 0) {
      begin_ += length;
      return text.substr(0, length);
    }
    if (text.size() >= kMaxHeadBytes) {
      return make_error(ErrorCode::kTooLarge, "the request line and headers exceed {} bytes; use POST",
                        kMaxHeadBytes);
    }
    searched = text.size() < 2 ? 0 : text.size() - 2;
    const Fill outcome = fill();
    if (outcome == Fill::kStalled) idle += text.empty() ? kStallLimit : kIdleLimit;
    if (outcome == Fill::kClosed || idle >= kIdleLimit) return Error{ErrorCode::kUnavailable, "closed"};
  }
}

std::size_t Connection::read(char* to, std::size_t size) {
  if (begin_ == end_) {
    if (input_.size() < kBodyBufferBytes) input_.resize(kBodyBufferBytes);
    if (fill() != Fill::kSome) return 0;
  }
  const std::size_t count = unread().copy(to, size);
  begin_ += count;
  return count;
}

bool Connection::write(std::string_view bytes) {
  if (pending_.size() + bytes.size() > kMaxPendingBytes) return send(bytes);
  pending_ += bytes;
  return true;
}

bool Connection::send(std::string_view after_pending) {
  if (tls_) return tls_->write(std::exchange(pending_, {})) && tls_->write(after_pending);
  std::string_view first = pending_;
  while (!first.empty() || !after_pending.empty()) {
    std::array<iovec, 2> parts{{{const_cast<char*>(first.data()), first.size()},
                                {const_cast<char*>(after_pending.data()), after_pending.size()}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    const ssize_t count = sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    const std::size_t of_first = std::min(first.size(), static_cast<std::size_t>(count));
    first.remove_prefix(of_first);
    after_pending.remove_prefix(static_cast<std::size_t>(count) - of_first);
  }
  const bool is_sent = first.empty() && after_pending.empty();
  pending_.clear();
  return is_sent;
}

void Connection::linger() {
  if (tls_) tls_->end_output();
  tls_.reset();
  shutdown(socket_, SHUT_WR);
  set_timeout(socket_, SO_RCVTIMEO, kSecond);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  do {
    begin_ = end_;
  } while (fill() == Fill::kSome && std::chrono::steady_clock::now() < deadline);
}

}  // namespace sketchcar
