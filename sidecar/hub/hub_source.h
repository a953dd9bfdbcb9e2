#pragma once

#include "promql/eval/evaluator.h"
#include "sidecar/hub/overlaps.h"
#include "sidecar/hub/site_gets.h"

namespace sketchcar {

/// The evaluator's view of a hub's sites, in which each part of one split query is a table.
class HubSource final : public Source {
 public:
  /// Starts the calls for the parts that will be read on the grid of `query`. The references must outlive
  /// this.
  HubSource(const Split& split, const Query& query, SiteReads& reads, SiteGets& gets);

  /// Whether a part has turned out to have native histograms since this was last called. The query must then
  /// begin again.
  bool take_surprise() { return std::exchange(is_surprised_, false); }
  /// For beginning again with fewer sites.
  void forget_rows() { kept_rows_.clear(); }
  /// Whether a join matched across sites, so that the query must be split without them.
  bool has_broken_join() const { return has_broken_join_; }
  /// The most that any site has sent for one part.
  std::size_t most_rows() const { return most_rows_; }

  TimeSet readable(const SeriesRead& request) override;
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override;
  Status read_samples(const Selector& selector, TimeRange range, const TakeSamples& take) override;
  bool has_histograms(const Selector& selector) override { return with_histograms_.contains(&selector); }
  bool has_fine_intervals() const override { return true; }
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_histogram_table(const Expr& expr, const Grid& grid,
                                      HistogramWorkspace& workspace) override;
  Error explain_gap(const SeriesRead& /*request*/) override { return failure_; }

 private:
  PartAsk ask_for(const SplitPart& part, const Grid& grid, Precision precision,
                  const SiteReads::Choice& sites) const;
  Result<std::vector<SitePiece>> read_checked(const SplitPart& part, const PartAsk& ask,
                                              const SiteReads::Choice& sites);
  Result<Matrix> read_rows(const SplitPart& part, const Grid& grid, Precision precision,
                           HistogramWorkspace* workspace);
  Result<Matrix> read_summary(const SplitPart& part, const Grid& grid, Precision precision);
  /// Keeps the rows that the sites sent in place of a summary, for the parts below it.
  void keep_rows(const PartAsk& ask, std::vector<SitePiece> pieces);
  Result<Matrix> remembered(Result<Matrix> result);

  const Split& split_;
  const Dialect dialect_;
  SiteReads& reads_;
  SiteGets& gets_;
  std::set<const Selector*> with_histograms_;
  std::map<std::tuple<std::string, Millis, Millis, std::size_t>, std::vector<SitePiece>> kept_rows_;
  bool is_surprised_ = false;
  bool has_broken_join_ = false;
  std::size_t most_rows_ = 0;
  Error failure_{ErrorCode::kNotCovered, "the sites have not answered"};
};

}  // namespace sketchcar
