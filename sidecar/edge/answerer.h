#pragma once

#include <condition_variable>
#include <list>
#include <set>
#include <thread>

#include "precompute/global/wire.pb.h"
#include "sidecar/edge/hub_link.h"
#include "sidecar/edge/own_site.h"

namespace sketchcar {

/// Answers a hub's calls, several at a time. Safe on any thread.
class Answerer {
 public:
  /// `head` names the edge. The references must outlive this.
  Answerer(const Settings& settings, Engine& engine, const Api& api, HubLink& link, wire::Report head,
           std::shared_ptr<QueryBudget> memory);
  ~Answerer();

  void take(const wire::Call& call, const std::string& reply_to);
  void cancel(std::uint64_t call_id);
  /// Those of the hubs that are waiting.
  std::set<std::string> awaited_by() const;
  std::uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  struct Job {
    wire::Call call;
    std::string reply_to;
    Caller caller;
    std::stop_source cancelled;
    bool is_taken = false;
  };

  void work(const std::stop_token& stop);
  wire::Answer answer(const Job& job) const;

  const Settings& settings_;
  Engine& engine_;
  const Api& api_;
  HubLink& link_;
  const wire::Report head_;
  const std::shared_ptr<QueryBudget> memory_;
  std::atomic<std::uint64_t> bytes_sent_ = 0;

  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable_any has_job_;
  std::list<Job> jobs_;  // In the order in which they came.
  std::vector<std::jthread> workers_;
};

}  // namespace sketchcar
