#pragma once

#include "precompute/global/missing_edges.h"

namespace sketchcar {

/// The evaluator's view of a hub. HubState::mutex must be held, shared, for as long as it lives.
class HubSource final : public Source {
 public:
  HubSource(const HubState& hub, const Dialect& dialect) : hub_(hub), dialect_(dialect), missing_(hub) {}

  void note_last_step(Millis time) override { last_step_ = time; }
  TimeSet readable(const SeriesRead& request) override;
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override;
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override;
  Error explain_gap(const SeriesRead& request) override { return no_stream_for(request); }

  const MissingEdges& missing_edges() const { return missing_; }
  /// Why a stream that matched gave no answer, which says more than the evaluator's last resort does.
  const std::optional<Error>& refusal() const { return refusal_; }

 private:
  /// One stream that can serve a read, and each edge's part in it.
  struct Offer {
    StreamMatch match;
    std::vector<Contribution> edges;
    TimeSet times;  ///< In the terms of Contribution::times.

    bool is_whole() const;
  };

  Millis open_until(const HubEdge& edge) const;
  Offer offer_of(StreamMatch match);
  std::vector<Offer> offers_of(std::vector<StreamMatch> matches);
  std::vector<Offer> offers_for(const Expr& expr, const Grid& grid, Precision precision);
  /// The result of the first whole offer that gives one.
  Result<Matrix> read_any(const std::vector<Offer>& offers, Error failure,
                          const std::function<Result<Matrix>(const Offer&)>& read_one);
  Result<Matrix> read_value(const Offer& offer, const Expr& expr, Precision precision) const;
  Result<Matrix> read_mean(const MeanParts& mean, const Grid& grid, Precision precision);

  const HubState& hub_;
  const Dialect dialect_;
  MissingEdges missing_;
  std::optional<Error> refusal_;
  Millis last_step_ = kStartOfTime;
};

}  // namespace sketchcar
