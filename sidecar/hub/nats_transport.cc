#include "precompute/files/parse_message.h"
#include "sidecar/global/protocol.h"
#include "sidecar/http/url.h"
#include "sidecar/hub/broker_feed.h"
#include "sidecar/hub/transport.h"
#include "sidecar/support/ticker.h"

namespace sketchcar {
namespace {

/// Listens to one subject, on a connection that it keeps making anew. step() is for one thread.
class Inbox {
 public:
  using Take = std::function<void(const Broker::Message&)>;

  Inbox(const LinkSettings& link, std::string subject, Take take)
      : link_(link), subject_(std::move(subject)), take_(std::move(take)) {}

  Millis step() {
    constexpr Millis kRetryPause = 500;
    const Status status = advance();
    if (status.ok()) return 0;
    const std::lock_guard lock(mutex_);
    broker_ = status.error();
    return kRetryPause;
  }

  Result<std::shared_ptr<Broker>> broker() const {
    const std::lock_guard lock(mutex_);
    return broker_;
  }

 private:
  Status advance() {
    constexpr Millis kWait = 200;
    Result<std::shared_ptr<Broker>> current = broker();
    if (!current.ok()) {
      ASSIGN_OR_RETURN(current, Broker::connect(link_));
      RETURN_IF_ERROR((*current)->listen_to(subject_));
      const std::lock_guard lock(mutex_);
      broker_ = current;
    }
    ASSIGN_OR_RETURN(const std::optional<Broker::Message> message, (*current)->next_message(kWait));
    if (message) take_(*message);
    return {};
  }

  const LinkSettings& link_;
  const std::string subject_;
  const Take take_;
  mutable std::mutex mutex_;  // Guards the next.
  Result<std::shared_ptr<Broker>> broker_ = Error{ErrorCode::kUnavailable, "NATS has not been reached yet"};
};

class NatsTransport final : public Transport {
 public:
  NatsTransport(const LinkSettings& link, Millis max_age, Reception& reception)
      : reception_(reception),
        own_subject_(fmt::format("{}.{}", kAnswersPrefix, draw_id())),
        answers_(link, own_subject_, std::bind_front(&NatsTransport::take_message, this)),
        reports_(link, kReportsSubject, std::bind_front(&NatsTransport::take_message, this)),
        feed_(link, max_age, reception),
        answering_([this] { return answers_.step(); }),
        reporting_([this] { return reports_.step(); }),
        feeding_([this] { return feed_.step(); }) {}

  Status send(const std::string& edge_id, const wire::Order& order) override {
    ASSIGN_OR_RETURN(const std::shared_ptr<Broker> broker, answers_.broker());
    return broker->send(subject_for(kOrdersPrefix, edge_id), order.SerializeAsString(), own_subject_);
  }

  HttpResponse take(const HttpRequest& /*request*/) override {
    return text_response(
        400, "this hub reaches its edges through NATS; set the edge's transmit.url to its hub.url");
  }

  bool knows_holdings() const override { return feed_.has_rebuilt() || !feed_.error().empty(); }
  bool is_current() const override { return feed_.is_current(); }

  Status readiness() const override {
    if (feed_.has_rebuilt()) return {};
    RETURN_IF_ERROR(answers_.broker());
    return knows_holdings() ? Status()
                            : Error{ErrorCode::kUnavailable, "the hub is reading what was pushed from NATS"};
  }

  std::optional<std::pair<std::string, std::string>> broker() const override {
    return std::pair(feed_.name(), feed_.error());
  }

 private:
  void take_message(const Broker::Message& message) {
    const Result<wire::Report> report = parse_message<wire::Report>(message.bytes);
    if (!report.ok() || report->epoch() != 0) return;
    const Status taken = reception_.take(*report, message.bytes.size());
    if (taken.ok()) return;
    wire::Order refusal;
    refusal.set_instance(report->instance());
    refusal.set_refusal(taken.error().message);
    static_cast<void>(send(report->edge_id(), refusal));  // Its next report is refused too.
  }

  Reception& reception_;
  const std::string own_subject_;
  Inbox answers_;
  Inbox reports_;
  BrokerFeed feed_;
  Ticker answering_;
  Ticker reporting_;
  Ticker feeding_;
};

}  // namespace

std::unique_ptr<Transport> make_nats_transport(const LinkSettings& link, Millis max_age,
                                               Reception& reception) {
  return std::make_unique<NatsTransport>(link, max_age, reception);
}

}  // namespace sketchcar
