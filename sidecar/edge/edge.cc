#include "sidecar/edge/edge.h"

#include "precompute/files/parse_message.h"
#include "sidecar/global/protocol.h"
#include "sidecar/support/exposition.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

constexpr Millis kShortPause = 50;
constexpr Millis kLongestBackoff = 3 * kSecond;

wire::Report head_for(const std::string& edge_id) {
  wire::Report head;
  head.set_edge_id(edge_id);
  head.set_instance(draw_id());
  return head;
}

}  // namespace

Edge::Edge(const Settings& settings, std::unique_ptr<HubLink> link, Engine& engine, const Api& api,
           const std::shared_ptr<QueryBudget>& memory, const Clock& clock)
    : settings_(settings),
      link_(std::move(link)),
      engine_(engine),
      api_(api),
      clock_(clock),
      head_(head_for(settings.transmit->edge_id)),
      caller_{stopping_.get_token(), std::nullopt, memory},
      introduction_(clock()),
      transmitter_(settings, engine, api, *link_, head_, caller_, clock),
      answerer_(settings, engine, api, *link_, head_, memory),
      introducing_([this] { return introduce(); }),
      listening_([this] { return listen(); }),
      beating_([this] { return beat(); }),
      transmitting_([this] { return transmitter_.step(); }) {}

Edge::~Edge() {
  stopping_.request_stop();
  link_->abort();
}

Millis Edge::introduce() {
  constexpr Millis kInterval = 4 * kSecond;
  constexpr Millis kLeastIdleness = 50;
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!setup) return kShortPause;
  const Millis began = clock_();
  Caller caller = caller_;
  caller.deadline = Caller::Steady::now() + std::chrono::milliseconds(kLongestSilence);
  introduction_.refresh(setup->external_labels, OwnSite(settings_, engine_, api_, {caller}), began);
  const wire::Hello& fresh = introduction_.hello();
  transmitter_.introduce(fresh);
  std::unique_lock lock(mutex_);
  const bool is_news = hello_ && hello_->SerializeAsString() != fresh.SerializeAsString();
  hello_ = fresh;
  lock.unlock();
  if (is_news)
    static_cast<void>(link_->report(hello(/*listens=*/false), ""));  // Or it is said on reconnecting.
  return std::clamp(kLeastIdleness * (clock_() - began), kInterval, kMinute);
}

std::string Edge::hello(bool listens) const {
  const std::lock_guard lock(mutex_);
  if (!hello_) return "";
  wire::Report report = head_;
  *report.mutable_hello() = *hello_;
  report.set_listens(listens);
  return report.SerializeAsString();
}

Millis Edge::listen() {
  const std::string greeting = hello(/*listens=*/true);
  if (greeting.empty()) return kShortPause;
  if (settings_.transmit->link.is_nats() && heartbeat_ == kEndOfTime) unheard_since_ = clock_();
  const Result<HubLink::Ending> ending = link_->listen(greeting, std::bind_front(&Edge::take_order, this));
  if (stopping_.stop_requested()) return kDay;
  if (ending.ok() && *ending == HubLink::Ending::kHubIsReleased) {
    trouble_.note({});
    transmitter_.suspect_released_hub();
    return kKeepAlive;
  }
  unheard_since_ = kEndOfTime;
  trouble_.note(ending.ok() ? Error{ErrorCode::kUnavailable, "the hub has closed the connection"}
                            : ending.error());
  return backoff_ = std::clamp(2 * backoff_, kShortPause, kLongestBackoff);
}

void Edge::take_order(std::string_view bytes, const std::string& reply_to) {
  const Result<wire::Order> order = parse_message<wire::Order>(bytes);
  if (!order.ok() || (order->instance() != 0 && order->instance() != head_.instance())) return;
  unheard_since_ = kEndOfTime;
  if (order->greets())
    static_cast<void>(link_->report(hello(/*listens=*/false), reply_to));  // Or it asks again.
  if (!order->refusal().empty()) trouble_.note(Error{ErrorCode::kUnavailable, order->refusal()});
  if (order->has_call()) answerer_.take(order->call(), reply_to);
  if (order->cancelled_call() != 0) answerer_.cancel(order->cancelled_call());
  if (!order->has_wishes()) return;
  transmitter_.take(order->wishes(), reply_to);
  heartbeat_ = std::clamp<Millis>(order->wishes().heartbeat(), kWorkingBeat, kHour);
  backoff_ = 0;
  trouble_.note({});
}

Millis Edge::beat() {
  const Millis now = clock_();
  if (now - unheard_since_ > kLongestBackoff) {
    unheard_since_ = kEndOfTime;
    trouble_.note({});
    transmitter_.suspect_released_hub();
  }
  // NATS loses a greeting that comes before the hub has reconnected too.
  if (settings_.transmit->link.is_nats() && !trouble_.cause().empty())
    static_cast<void>(link_->report(hello(/*listens=*/true), ""));
  // A frame is a sign of life too.
  const std::uint64_t frames = transmitter_.progress().frames;
  if (std::exchange(frames_seen_, frames) != frames) beaten_at_ = now;
  std::set<std::string> hubs = answerer_.awaited_by();
  if (std::abs(now - beaten_at_) >= heartbeat_) {
    beaten_at_ = now;
    hubs.insert("");
  }
  for (const std::string& hub : hubs) static_cast<void>(link_->report(head_.SerializeAsString(), hub));
  return kWorkingBeat;
}

std::string Edge::error() const {
  const std::string cause = trouble_.cause();
  return cause.empty() ? transmitter_.progress().error : cause;
}

bool Edge::is_settled() const { return transmitter_.progress().is_settled && error().empty(); }

void Edge::describe(Json& status) const {
  const Transmitter::Progress progress = transmitter_.progress();
  status["transmit"] = {
      {"url", link_->name()},
      {"plan", progress.plan_id != 0 ? Json(fmt::format("{:016x}", progress.plan_id)) : Json()},
      {"frames", progress.frames},
      {"bytes", progress.bytes},
      {"answer_bytes", answerer_.bytes_sent()},
      {"resyncs", progress.resyncs},
      {"error", text_or_null(error())}};
}

std::string Edge::metrics() const {
  const Transmitter::Progress progress = transmitter_.progress();
  const auto one = [](std::string_view name, std::string_view help, std::uint64_t value) {
    ExposedMetric metric(fmt::format("sketchcar_transmit_{}", name),
                         name.ends_with("_total") ? "counter" : "gauge", help);
    metric.add({}, static_cast<double>(value));
    return metric.text();
  };
  return one("up", "Whether the hub is reached, and takes this edge's frames.", error().empty() ? 1 : 0) +
         one("frames_total", "Frames acknowledged.", progress.frames) +
         one("bytes_total", "Bytes in the frames acknowledged.", progress.bytes) +
         one("answer_bytes_total", "Bytes in the answers to a hub's calls.", answerer_.bytes_sent()) +
         one("resyncs_total", "Resyncs that a hub asked for.", progress.resyncs);
}

}  // namespace sketchcar
