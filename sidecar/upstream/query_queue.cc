#include "sidecar/upstream/query_queue.h"

#include <chrono>
#include <utility>

#include "promql/model/time_text.h"
#include "sidecar/http/place.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

bool reads_samples(const HttpRequest& request) {
  const std::string_view path = path_of(request.target);
  return request.method != "OPTIONS" &&
         (path == "/api/v1/query" || path == "/api/v1/query_range" || path == "/api/v1/read");
}

}  // namespace

/// A place among the running requests, held from a successful wait() until end().
class QueryQueue::Turn {
 public:
  explicit Turn(QueryQueue& queue) : queue_(queue), pending_(queue.pending_, queue.max_pending()) {}
  Turn(const Turn&) = delete;
  ~Turn() { end(); }

  void end() {
    if (!std::exchange(is_running_, false)) return;
    const std::lock_guard lock(queue_.mutex_);
    --queue_.running_;
    wake_next();
  }

  Status wait(const HttpRequest& request) {
    if (!pending_.is_held()) {
      return make_error(
          ErrorCode::kUnavailable,
          "{} requests are waiting for upstream {}, which is half of limits.max_concurrent_queries",
          queue_.max_pending(), queue_.url());
    }
    if (!reads_samples(request)) return {};
    std::unique_lock lock(queue_.mutex_);
    const auto place = queue_.waiting_.emplace(queue_.waiting_.end());
    const Caller& caller = request.caller;
    const auto patience_ends = Caller::Steady::now() + std::chrono::milliseconds(queue_.patience_);
    const auto deadline = std::min(patience_ends, caller.deadline.value_or(patience_ends));
    is_running_ = place->wait_until(lock, caller.departure, deadline, [&] {
      return place == queue_.waiting_.begin() && queue_.running_ < queue_.max_running_;
    });
    queue_.waiting_.erase(place);
    if (is_running_) ++queue_.running_;
    wake_next();
    if (is_running_) return {};
    if (caller.has_left()) return caller.why_overdue();
    if (deadline < patience_ends) return Error{ErrorCode::kTimeout, "query timed out in query queue"};
    return make_error(
        ErrorCode::kTimeout,
        "the query waited {} for its turn at upstream {}; upstream.max_concurrent_queries is {}",
        format_duration(queue_.patience_), queue_.url(), queue_.max_running_);
  }

 private:
  void wake_next() {
    if (!queue_.waiting_.empty()) queue_.waiting_.front().notify_one();
  }

  QueryQueue& queue_;
  const Place pending_;
  bool is_running_ = false;
};

Result<HttpResponse> QueryQueue::send(const HttpRequest& request) {
  Turn turn(*this);
  RETURN_IF_ERROR(turn.wait(request));
  return upstream_.send(request);
}

Result<HttpResponse> QueryQueue::stream(const HttpRequest& request, const BodySink& sink) {
  Turn turn(*this);
  RETURN_IF_ERROR(turn.wait(request));
  return upstream_.stream(request, [&](const HttpResponse& head, std::string_view piece) {
    turn.end();
    return sink(head, piece);
  });
}

}  // namespace sketchcar
