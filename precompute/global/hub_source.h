#pragma once

#include "precompute/global/hub_read.h"
#include "precompute/global/hub_state.h"

namespace sketchcar {

/// The evaluator's view of a hub. HubState::mutex must be held, shared, for as long as it lives.
class HubSource final : public Source {
 public:
  HubSource(const HubState& hub, const Dialect& dialect) : hub_(hub), dialect_(dialect) {}

  TimeSet readable(const SeriesRead& request) override;
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override;
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override;
  Error explain_gap(const SeriesRead& request) override;

  /// The rank error that the edges' gates can cause.
  double consented_rank() const;
  /// One for each edge that some read lacked.
  std::vector<std::string> warnings() const;
  /// Why a stream that matched gave no answer, which says more than the evaluator's last resort does.
  const std::optional<Error>& refusal() const { return refusal_; }

 private:
  /// One stream that can serve a read, and each edge's part in it.
  struct Offer {
    const StreamPlan* stream = nullptr;
    std::vector<Contribution> edges;
    TimeSet times;  ///< In the terms of Contribution::times.
  };
  using ViewOf = std::function<std::optional<TableView>(const EdgeCopy&)>;

  /// `reach` is that of the windows read, or nothing for points.
  Offer offer_of(std::uint64_t id, const Grid& asked, std::optional<Millis> reach, const ViewOf& view_for);
  std::vector<Offer> offers_for(const SeriesRead& request);
  std::vector<Offer> offers_for(const Expr& expr, const Grid& grid, Precision precision);
  void add_point_offers(const Expr& expr, const Grid& grid, Precision precision, std::vector<Offer>& offers);
  Result<Matrix> read_offer(const Offer& offer, const Expr& expr, const Grid& grid, Precision precision);
  Result<Matrix> read_mean(const Aggregate& mean, const Grid& grid, Precision precision);
  void note_lacking(const Offer& offer, const Grid& asked);
  std::string describe_lack(const std::string& id, TimeRange times) const;

  const HubState& hub_;
  const Dialect dialect_;
  std::map<std::string, TimeRange> lacking_;
  std::optional<Error> refusal_;
};

}  // namespace sketchcar
