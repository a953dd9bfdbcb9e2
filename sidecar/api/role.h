#pragma once

#include <nlohmann/json_fwd.hpp>

#include "precompute/look_up.h"
#include "promql/eval/evaluator.h"
#include "sidecar/http/message.h"
#include "sidecar/http/query.h"
#include "sidecar/storage/storage_status.h"

namespace sketchcar {

/// What an edge or a hub adds to the reports on the process. Safe on any thread.
class Role {
 public:
  virtual ~Role() = default;
  virtual bool is_settled() const = 0;
  virtual void describe(nlohmann::json& status) const = 0;
  virtual std::string metrics() const = 0;  // In Prometheus's text format.
};

/// A hub's sites, which stand where the store otherwise does. Safe on any thread.
class AllSites {
 public:
  virtual ~AllSites() = default;
  virtual Status readiness() const = 0;
  /// Of the hub's log, and how much memory what was pushed takes.
  virtual StorageStatus storage_status() const = 0;
  virtual std::size_t memory_bytes() const = 0;
  /// It sets the target of `query` itself.
  virtual Result<Answer> evaluate(Query query, const HttpRequest& request,
                                  const QueryParameters& parameters) = 0;
  virtual Result<LookUpResult> look_up(const LookUp& asked, const Caller& caller,
                                       std::vector<std::string>& warnings) = 0;
};

}  // namespace sketchcar
