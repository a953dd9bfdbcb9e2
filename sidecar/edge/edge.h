#pragma once

#include "sidecar/api/role.h"
#include "sidecar/edge/answerer.h"
#include "sidecar/edge/introduction.h"
#include "sidecar/edge/transmitter.h"
#include "sidecar/support/ticker.h"

namespace sketchcar {

/// Makes a Sketchcar an edge: it stays in touch with its hub, answers its calls and pushes its streams.
class Edge final : public Role {
 public:
  /// Requires `settings.transmit`. The references must outlive this.
  Edge(const Settings& settings, std::unique_ptr<HubLink> link, Engine& engine, const Api& api,
       const std::shared_ptr<QueryBudget>& memory, const Clock& clock);
  ~Edge() override;

  bool is_settled() const override;
  void describe(nlohmann::json& status) const override;
  std::string metrics() const override;

 private:
  Millis introduce();
  Millis listen();
  Millis beat();
  void take_order(std::string_view bytes, const std::string& reply_to);
  /// Empty until the site is known.
  std::string hello(bool listens) const;
  std::string error() const;

  const Settings& settings_;
  const std::unique_ptr<HubLink> link_;
  Engine& engine_;
  const Api& api_;
  const Clock clock_;
  const wire::Report head_;
  std::stop_source stopping_;
  const Caller caller_;
  Trouble trouble_{"the hub cannot be reached", "the hub is reached again"};
  Introduction introduction_;
  Millis backoff_ = 0;
  std::uint64_t frames_seen_ = 0;
  std::atomic<Millis> heartbeat_ = kEndOfTime;
  std::atomic<Millis> beaten_at_ = 0;
  std::atomic<Millis> unheard_since_ =
      kEndOfTime;             // Through NATS, which does not tell what kind of hub there is.
  mutable std::mutex mutex_;  // Guards the next.
  std::optional<wire::Hello> hello_;
  Transmitter transmitter_;
  Answerer answerer_;
  Ticker introducing_;
  Ticker listening_;
  Ticker beating_;
  Ticker transmitting_;
};

}  // namespace sketchcar
