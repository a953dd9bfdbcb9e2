#include "sidecar/edge/hub_link.h"

#include <atomic>
#include <mutex>

#include "precompute/sketches/packing.h"
#include "sidecar/global/broker.h"
#include "sidecar/global/protocol.h"
#include "sidecar/http/pooled_client.h"

namespace sketchcar {
namespace {

class HttpLink final : public HubLink {
 public:
  HttpLink(ServerUrl url, const ClientSecurity& security)
      : client_(std::move(url), 3 * kKeepAlive, security) {}

  std::string name() const override { return client_.url(); }
  void abort() override { client_.abort(); }

  Result<Ending> listen(const std::string& hello, const TakeOrder& take) override {
    constexpr std::size_t kMostOrderBytes = 64 << 20;
    std::string unread;
    const auto read = [&](const HttpResponse& head, std::string_view piece) -> Status {
      unread += piece;
      if (unread.size() > kMostOrderBytes) return Error{ErrorCode::kTooLarge, "the hub's reply is too long"};
      while (head.headers.get("Content-Type") == kOrdersType) {
        ByteReader in(unread);
        const std::string_view order = read_text(in);
        if (!in.ok()) break;
        if (!order.empty()) take(order, "");
        unread.erase(0, unread.size() - in.remaining());
      }
      return {};
    };
    Result<HttpResponse> response = client_.stream(request_with(hello), read);
    if (!response.ok()) return of_hub(response.error());
    if (response->headers.get("Content-Type") == kOrdersType) return Ending::kClosed;
    if (response->headers.get("Content-Type") == kReleasedReplyType) return Ending::kHubIsReleased;
    response->body = std::move(unread);
    return refusal(*response);
  }

  Status report(const std::string& bytes, const std::string& /*reply_to*/) override {
    RETURN_IF_ERROR(deliver(bytes));
    return {};
  }

  Result<std::optional<std::string>> deliver(const std::string& frame) override {
    const Result<HttpResponse> response = client_.send(request_with(frame));
    if (!response.ok()) return of_hub(response.error());
    if (response->headers.get("Content-Type") == kReleasedReplyType) return std::optional(response->body);
    if (response->status == 204) return std::optional<std::string>();
    return refusal(*response);
  }

 private:
  // The client's own User-Agent is as long as some frames are.
  static HttpRequest request_with(const std::string& body) {
    return {"POST",
            std::string(kFramesPath),
            {{"Content-Type", "application/protobuf"}, {"User-Agent", "edge"}},
            body};
  }

  Error refusal(const HttpResponse& response) const {
    if (response.status == 401)
      return make_error(ErrorCode::kUnavailable,
                        "hub {} answered 401; set transmit.auth to its security.frames", name());
    return make_error(ErrorCode::kUnavailable, "hub {} answered {}: {:?}", name(), response.status,
                      std::string_view(response.body).substr(0, 200));
  }

  // The client calls every server "upstream".
  static Error of_hub(Error error) {
    constexpr std::string_view kWord = "upstream";
    if (error.message.starts_with(kWord)) error.message.replace(0, kWord.size(), "hub");
    return error;
  }

  PooledClient client_;
};

class NatsLink final : public HubLink {
 public:
  explicit NatsLink(TransmitSettings settings) : settings_(std::move(settings)) {}

  std::string name() const override { return Broker::name_of(settings_.link.url); }
  void abort() override { is_aborted_ = true; }

  Result<Ending> listen(const std::string& hello, const TakeOrder& take) override {
    constexpr Millis kWait = 200;
    ASSIGN_OR_RETURN(const std::shared_ptr<Broker> broker, Broker::connect(settings_.link));
    RETURN_IF_ERROR(broker->listen_to(subject_for(kOrdersPrefix, settings_.edge_id)));
    {
      const std::lock_guard lock(mutex_);
      listening_ = broker;
    }
    RETURN_IF_ERROR(broker->send(kReportsSubject, hello));
    while (!is_aborted_) {
      ASSIGN_OR_RETURN(const std::optional<Broker::Message> message, broker->next_message(kWait));
      if (message) take(message->bytes, message->reply_to);
    }
    return Ending::kClosed;
  }

  Status report(const std::string& bytes, const std::string& reply_to) override {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Broker> broker = listening_;
    lock.unlock();
    if (!broker) return make_error(ErrorCode::kUnavailable, "NATS at {} has not been reached", name());
    return broker->send(reply_to.empty() ? kReportsSubject : reply_to, bytes);
  }

  // On a connection of its own, so that calls are answered while JetStream is down.
  Result<std::optional<std::string>> deliver(const std::string& frame) override {
    std::shared_ptr<Broker> broker = std::move(storing_);
    if (!broker) {
      ASSIGN_OR_RETURN(broker, Broker::connect(settings_.link));
      RETURN_IF_ERROR(broker->listen_to(subject_for(kNoticesPrefix, settings_.edge_id)));
    }
    RETURN_IF_ERROR(broker->publish(frame));
    storing_ = std::move(broker);
    return std::optional<std::string>();
  }

  std::optional<std::string> next_notice() override {
    if (!storing_) return std::nullopt;
    const Result<std::optional<Broker::Message>> notice = storing_->next_message(1);
    return notice.ok() && *notice ? std::optional((*notice)->bytes) : std::nullopt;
  }

 private:
  const TransmitSettings settings_;
  std::atomic<bool> is_aborted_ = false;
  std::shared_ptr<Broker> storing_;
  std::mutex mutex_;  // Guards the next.
  std::shared_ptr<Broker> listening_;
};

}  // namespace

Result<std::unique_ptr<HubLink>> HubLink::create(const TransmitSettings& settings) {
  if (settings.link.is_nats()) return std::unique_ptr<HubLink>(std::make_unique<NatsLink>(settings));
  ASSIGN_OR_RETURN(ServerUrl url, ServerUrl::parse(settings.link.url));
  return std::unique_ptr<HubLink>(std::make_unique<HttpLink>(std::move(url), settings.link.security));
}

}  // namespace sketchcar
