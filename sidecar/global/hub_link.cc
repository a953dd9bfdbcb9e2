#include "sidecar/global/hub_link.h"

#include "sidecar/global/broker.h"
#include "sidecar/http/pooled_client.h"

namespace sketchcar {
namespace {

constexpr Millis kReplyTimeout = 15 * kSecond;

class HttpLink final : public HubLink {
 public:
  HttpLink(ServerUrl url, const ClientSecurity& security)
      : client_(std::move(url), kReplyTimeout, security) {}

  std::string name() const override { return client_.url(); }
  void abort() override { client_.abort(); }

  Result<std::optional<FrameReply>> send(const std::string& frame) override {
    const Result<HttpResponse> response =
        client_.send({"POST",
                      std::string(kFramesPath),
                      {{"Content-Type", kFrameContentType}, {"User-Agent", "edge"}},
                      frame});
    if (!response.ok()) return of_hub(response.error());
    if (response->status == 401)
      return make_error(ErrorCode::kUnavailable,
                        "hub {} answered 401; set transmit.auth to its security.frames", name());
    if (response->headers.get("Content-Type") != kFrameContentType) {
      return make_error(ErrorCode::kUnavailable, "{} answered {}, and not as a hub does: {:?}", name(),
                        response->status, std::string_view(response->body).substr(0, 200));
    }
    ASSIGN_OR_RETURN(FrameReply reply, FrameReply::decode(response->body));
    return std::optional(std::move(reply));
  }

 private:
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

  std::string name() const override { return Broker::name_of(settings_.url); }

  Result<std::optional<FrameReply>> send(const std::string& frame) override {
    const Status status = publish(frame);
    if (status.ok()) return std::optional<FrameReply>();
    broker_.reset();
    return status.error();
  }

  std::optional<FrameReply> next_notice() override {
    while (const std::optional<std::string> notice = broker_ ? broker_->next_notice() : std::nullopt) {
      if (Result<FrameReply> reply = FrameReply::decode(*notice); reply.ok()) return *std::move(reply);
    }
    return std::nullopt;
  }

 private:
  Status publish(const std::string& frame) {
    if (!broker_) {
      ASSIGN_OR_RETURN(broker_, Broker::connect(settings_.url, settings_.security));
      RETURN_IF_ERROR(broker_->listen_as(settings_.edge_id));
    }
    return broker_->publish(frame);
  }

  const TransmitSettings settings_;
  std::unique_ptr<Broker> broker_;
};

}  // namespace

Result<std::unique_ptr<HubLink>> HubLink::create(const TransmitSettings& settings) {
  if (settings.url.starts_with("nats://"))
    return std::unique_ptr<HubLink>(std::make_unique<NatsLink>(settings));
  ASSIGN_OR_RETURN(ServerUrl url, ServerUrl::parse(settings.url));
  return std::unique_ptr<HubLink>(std::make_unique<HttpLink>(std::move(url), settings.security));
}

}  // namespace sketchcar
