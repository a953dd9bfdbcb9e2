#pragma once

#include "precompute/global/copy_source.h"
#include "precompute/global/part_builder.h"
#include "sidecar/hub/hub_edge.h"

namespace sketchcar {

/// What a query wants of each site.
struct PartAsk {
  PartPlan part;  ///< For any site.
  Grid grid;
  Precision precision = Precision::kExact;
  KeyHashes named_keys;
  bool prefers_call = false;  ///< What was pushed has not been close enough.
  bool is_check = false;      ///< Its value, its notes and its failures are no part of the answer.
};

/// Gets one query's parts from single edges: out of what they have pushed, and by a call for the rest. No
/// call is made twice. For one thread.
class EdgeReads {
 public:
  struct Terms {
    Dialect dialect;
    std::optional<Millis> lookback;  ///< If the request has its own.
    Millis timeout = 0;
    std::function<bool()> is_overdue;
  };
  struct Got {
    Piece piece;
    TimeSet steps;
    std::string why_not_all;
  };

  /// The references, and every edge that it is given, must outlive this.
  EdgeReads(Downlink& downlink, Terms terms, Allowance& allowance)
      : downlink_(downlink), terms_(std::move(terms)), allowance_(allowance) {}

  const Terms& terms() const { return terms_; }
  const PartNotes& notes() const { return notes_; }

  /// Makes the call that read() will need, without waiting.
  void start(HubEdge& edge, const Site& site, const PartAsk& ask);
  /// Fails only where the whole query must.
  Result<Got> read(HubEdge& edge, const Site& site, const PartAsk& ask, Millis patience);
  /// Those of a stream that has the cells of `ask`.
  std::optional<SketchParams> pushed_sketch(HubEdge& edge, const Site& site, const PartAsk& ask) const;

  /// Likewise for a GET of the edge's API. It fails with kUnavailable if the edge does not answer.
  void start_get(HubEdge& edge, const std::string& target) { call_for(edge, call_to_get(target)); }
  Result<std::string_view> get(HubEdge& edge, const std::string& target, Millis patience);

 private:
  using UseCopy = std::function<void(CopySource&, const PartPlan&)>;

  static wire::Call call_to_get(const std::string& target);
  wire::Call call_to_compute(const PartPlan& local, const PartAsk& ask, const TimeSet& had) const;
  HubEdge::Call& call_for(HubEdge& edge, wire::Call call);
  Result<const wire::Answer*> wait_for(HubEdge& edge, wire::Call call, Millis patience);
  void use_copy(HubEdge& edge, const PartPlan& local, const PartAsk& ask, bool takes_doubted,
                const UseCopy& use) const;
  Status read_pushed(HubEdge& edge, const PartPlan& local, const PartAsk& ask, bool takes_doubted,
                     PieceJoiner& whole);
  Status read_called(HubEdge& edge, const PartPlan& local, const PartAsk& ask, Millis patience,
                     PieceJoiner& whole);

  Downlink& downlink_;
  const Terms terms_;
  Allowance& allowance_;
  PartNotes notes_;
  std::map<std::pair<const HubEdge*, std::string>, HubEdge::CallPtr> calls_;
  std::map<const HubEdge*, Error> given_up_;  // So that a slow edge costs one wait.
};

}  // namespace sketchcar
