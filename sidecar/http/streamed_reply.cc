#include "sidecar/http/streamed_reply.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "promql/model/allowance.h"

namespace sketchcar {
namespace {

constexpr std::size_t kPieceBytes = 64 << 10;
constexpr std::size_t kThreadBytes = 64 << 10;
constexpr std::size_t kCopies = 4;  // One piece is sent while the next is filled, and a string doubles.

/// The client pushes a body and the server pulls it, so the request runs on a thread of its own.
class Download {
 public:
  Download(HttpClient& client, HttpRequest request)
      : request_(std::move(request)),
        departure_(std::exchange(request_.caller.departure, cancel_.get_token()), Cancel{cancel_}),
        allowance_(request_.caller.new_allowance()) {
    if (const Status room = allowance_->keep(kThreadBytes); !room.ok()) {
      ending_ = room;
    } else {
      thread_ = std::jthread([this, &client] { run(client); });
    }
  }
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;
  ~Download() { cancel_.request_stop(); }

  /// Waits for a full piece, or the last. Returns whether more may follow.
  Result<bool> read(std::string& piece) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return ending_ || filling_.size() >= kPieceBytes; });
    if (ending_) RETURN_IF_ERROR(*ending_);
    piece.clear();
    piece.swap(filling_);
    changed_.notify_all();
    return !ending_;
  }

  /// Requires that read() has succeeded.
  const HttpResponse& head() const { return *head_; }

 private:
  struct Cancel {
    std::stop_source source;
    void operator()() { source.request_stop(); }
  };

  void run(HttpClient& client) {
    Result<HttpResponse> reply = HttpResponse();
    try {
      reply = client.stream(request_, std::bind_front(&Download::take, this));
    } catch (const std::exception& error) {
      reply = make_error(ErrorCode::kUnavailable, "cannot ask upstream {}: {}", client.url(), error.what());
    }
    const std::lock_guard lock(mutex_);
    if (reply.ok() && !head_) head_ = *reply;
    ending_ = reply.ok() ? Status() : reply.error();
    changed_.notify_all();
  }

  Status take(const HttpResponse& head, std::string_view bytes) {
    if (counted_bytes_ < kPieceBytes) {
      counted_bytes_ += bytes.size();
      RETURN_IF_ERROR(allowance_->keep(kCopies * bytes.size()));
    }
    std::unique_lock lock(mutex_);
    if (!head_) head_ = head;
    if (!changed_.wait(lock, cancel_.get_token(), [this] { return filling_.size() < kPieceBytes; }))
      return request_.caller.why_overdue();
    filling_ += bytes;
    if (filling_.size() >= kPieceBytes) changed_.notify_all();
    return {};
  }

  std::stop_source cancel_;
  HttpRequest request_;
  std::stop_callback<Cancel> departure_;
  const std::shared_ptr<Allowance> allowance_;
  std::size_t counted_bytes_ = 0;

  std::mutex mutex_;  // Guards the next four.
  std::condition_variable_any changed_;
  std::optional<HttpResponse> head_;
  std::string filling_;
  std::optional<Status> ending_;

  std::jthread thread_;
};

}  // namespace

Result<HttpResponse> send_streamed(HttpClient& client, HttpRequest request) {
  const auto download = std::make_shared<Download>(client, std::move(request));
  std::string start;
  ASSIGN_OR_RETURN(const bool may_go_on, download->read(start));
  HttpResponse response = download->head();
  response.body = std::move(start);
  if (!may_go_on) return response;
  response.rest = [download](std::string& piece) -> Status {
    RETURN_IF_ERROR(download->read(piece));
    return {};
  };
  return response;
}

}  // namespace sketchcar
