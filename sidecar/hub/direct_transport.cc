#include "precompute/files/parse_message.h"
#include "precompute/sketches/packing.h"
#include "sidecar/global/protocol.h"
#include "sidecar/hub/transport.h"

namespace sketchcar {
namespace {

/// The orders that wait for one edge's connection.
class OrderQueue {
 public:
  Status push(const wire::Order& order) {
    constexpr std::size_t kMostWaitingBytes = 16 << 20;
    const std::lock_guard lock(mutex_);
    if (is_closed_ || waiting_.size() > kMostWaitingBytes)
      return Error{ErrorCode::kUnavailable, "it does not take its orders"};
    append_text(waiting_, order.SerializeAsString());
    changed_.notify_one();
    return {};
  }

  /// An empty order if none comes for a while, and nothing at the end.
  std::string pop(const std::stop_token& departure) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, departure, std::chrono::milliseconds(kKeepAlive),
                      [this] { return is_closed_ || !waiting_.empty(); });
    if (is_closed_ || departure.stop_requested()) return "";
    return waiting_.empty() ? std::string(1, '\0') : std::exchange(waiting_, {});
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string waiting_;
  bool is_closed_ = false;
};

int http_status_of(ReleasedOutcome outcome) {
  if (outcome == ReleasedOutcome::kResync || outcome == ReleasedOutcome::kOtherPlan) return 409;
  return outcome == ReleasedOutcome::kApplied ? 200 : outcome == ReleasedOutcome::kRefused ? 403 : 503;
}

HttpResponse refusal(const Error& error) {
  return text_response(error.code == ErrorCode::kUnsupported ? 403 : 503, error.message);
}

class DirectTransport final : public Transport {
 public:
  explicit DirectTransport(Reception& reception) : reception_(reception) {}

  Status send(const std::string& edge_id, const wire::Order& order) override {
    const std::lock_guard lock(mutex_);
    const auto found = queues_.find(edge_id);
    return found != queues_.end() ? found->second->push(order)
                                  : Error{ErrorCode::kUnavailable, "it is not connected"};
  }

  HttpResponse take(const HttpRequest& request) override {
    if (is_released_frame(request.body)) {
      const frames::Reply reply = reception_.take_released(request.body, /*is_awaited=*/true).reply;
      return {http_status_of(static_cast<ReleasedOutcome>(reply.outcome())),
              {{"Content-Type", kReleasedReplyType}},
              reply.SerializeAsString()};
    }
    const Result<wire::Report> report = parse_message<wire::Report>(request.body);
    if (!report.ok()) return text_response(400, "the body is not a report of an edge");
    Result<HttpResponse> response =
        report->listens() && report->has_hello() ? listen(*report, request.caller) : HttpResponse{204};
    const Status taken = response.ok() ? reception_.take(*report, request.body.size()) : response.error();
    return taken.ok() ? *std::move(response) : refusal(taken.error());
  }

  void close() override {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    for (const auto& [id, queue] : queues_) queue->close();
  }

 private:
  Result<HttpResponse> listen(const wire::Report& hello, const Caller& caller) {
    ASSIGN_OR_RETURN(const std::shared_ptr<HubEdge> edge, reception_.admit(hello));
    const std::lock_guard lock(mutex_);
    if (is_closed_) return Error{ErrorCode::kUnavailable, "the hub is stopping"};
    const std::shared_ptr<OrderQueue> queue(new OrderQueue(),
                                            [this, edge](OrderQueue* ended) { hang_up(*edge, ended); });
    if (OrderQueue* const earlier = std::exchange(queues_[edge->id()], queue.get())) {
      earlier->close();
      edge->disconnect("it has connected again");
    }
    // The second header keeps nginx from holding orders back.
    return HttpResponse{200,
                        {{"Content-Type", kOrdersType}, {"X-Accel-Buffering", "no"}},
                        std::string(1, '\0'),
                        [queue, departure = caller.departure](std::string& piece) {
                          piece = queue->pop(departure);
                          return Status();
                        }};
  }

  void hang_up(HubEdge& edge, OrderQueue* queue) {
    const std::unique_ptr<OrderQueue> owned(queue);
    const std::lock_guard lock(mutex_);
    const auto found = queues_.find(edge.id());
    if (found == queues_.end() || found->second != queue) return;
    queues_.erase(found);
    edge.disconnect("its connection has ended");
  }

  Reception& reception_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, OrderQueue*> queues_;
  bool is_closed_ = false;
};

}  // namespace

std::unique_ptr<Transport> make_direct_transport(Reception& reception) {
  return std::make_unique<DirectTransport>(reception);
}

}  // namespace sketchcar
