#pragma once

#include <memory>

#include "config/settings.h"
#include "sidecar/api/role.h"
#include "sidecar/http/router.h"

namespace sketchcar {

class DataFolder;

/// Makes a Sketchcar a hub: it answers from the sites of its edges. Safe on any thread.
class Hub final : public Role, public AllSites {
 public:
  /// Replays its log. Requires `settings.hub`. The references must outlive this.
  Hub(const Settings& settings, const DataFolder& folder, const Clock& clock);
  ~Hub() override;

  /// Takes the edges, the queries and their defaults.
  void configure(const Settings& settings);
  /// Those that a hub has of its own, or in place of the usual ones.
  std::vector<HttpRoute> routes();
  /// Gives the calls under way a moment, and ends the edges' connections.
  void let_edges_go();

  bool is_settled() const override;
  void describe(nlohmann::json& status) const override;
  std::string metrics() const override;

  Status readiness() const override;
  StorageStatus storage_status() const override;
  std::size_t memory_bytes() const override;
  Result<Answer> evaluate(Query query, const HttpRequest& request,
                          const QueryParameters& parameters) override;
  Result<LookUpResult> look_up(const LookUp& asked, const Caller& caller,
                               std::vector<std::string>& warnings) override;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
