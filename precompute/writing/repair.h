#pragma once

#include <map>

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// The store's side of backfill. Store documents each method.
///
/// Recent samples join the head. Others collect in heads of their own, which go into a block whenever they
/// have grown large, and count from the moment that the repair is complete.
class Repairs {
 public:
  explicit Repairs(Catalog& catalog) : catalog_(catalog) {}

  std::optional<Repair> begin(const RepairLimits& limits);
  Status fill(const Labels& labels, SampleSpan samples);
  void fill_names(const std::vector<std::string>& names);
  Status finish(bool is_complete);

 private:
  struct Fetched {
    std::shared_ptr<Metric> metric;
    std::shared_ptr<MetricHead> head;
    std::vector<std::shared_ptr<const Layer>> sections;
    std::size_t samples = 0;
    bool joins_head = false;
    bool has_histograms = false;
  };

  /// Requires Catalog::mutex.
  void claim(Metric& metric);
  void fill_head(Metric& metric, const Labels& labels, SampleSpan samples);
  Status write_block();
  /// Requires Catalog::mutex.
  void publish(Fetched& fetched);

  Catalog& catalog_;
  std::uint64_t begun_ = 0;
  std::uint64_t finished_revision_ = 0;
  std::optional<Repair> repair_;
  TimeRange range_;
  bool is_recent_ = false;
  std::map<std::string_view, Fetched> fetched_;
  std::size_t unwritten_bytes_ = 0;
};

}  // namespace sketchcar
