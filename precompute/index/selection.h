#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "precompute/index/layer.h"
#include "promql/functions/group_sink.h"
#include "promql/model/result.h"

namespace sketchcar {

/// The samples of one series that come from elsewhere, and follow all those of the parts.
struct TailSamples {
  const Labels* labels;
  SampleSpan samples;
};

/// The group of each series of a Selection.
struct SeriesGroups {
  std::deque<KnownGroup> groups;
  std::vector<const KnownGroup*> of_series;
};

/// The series of one metric that a selector matches, each joined up across the parts that have it. It keeps
/// their layers alive, so that reading takes no lock of the store's. Safe on any thread.
class Selection {
 public:
  /// A series' place in one part.
  struct Member {
    std::uint32_t part;
    std::uint32_t series;
  };

  /// Takes no notice of matchers on the metric name, and may leave out series that have no visible sample.
  /// What `newest` points to must outlive it.
  Selection(std::string_view metric, std::vector<Part> parts, const Selector& selector,
            std::span<const TailSamples> newest = {}, Reading reading = Reading::kSamples);

  std::size_t size() const { return starts_.size() - 1; }
  std::size_t memory_bytes() const;
  const std::vector<Part>& parts() const { return parts_; }
  /// In the order of the parts.
  std::span<const Member> members(std::size_t series) const {
    return std::span(members_).subspan(starts_[series], starts_[series + 1] - starts_[series]);
  }

  /// Whether it is likely to have the times of the series before it, which there must be.
  bool may_share_times(std::size_t series) const;
  Labels labels(std::size_t series) const;
  SeriesGroups groups(const Grouping& grouping) const;

  /// As those of a Layer.
  bool read(std::size_t series, TimeRange range, SampleBuffer& out) const;
  bool read_sharing(std::size_t series, TimeRange range, SeriesColumns& out) const;
  void prefetch(std::size_t first, std::size_t count, TimeRange range, Reading of) const;
  void summarise(std::size_t series, TimeRange range, SummaryParts parts, WindowSummary& summary,
                 SampleBuffer& scratch) const;

  /// Fails with kNotCovered if a part has turned out to be damaged, and so what was read may lack samples.
  Status check() const;

 private:
  class Joiner;

  template <typename Columns>
  bool read_parts(std::size_t series, TimeRange range, Columns& out) const;
  SampleSpan newest_in(std::size_t series, TimeRange range) const;

  std::string metric_;
  std::vector<Part> parts_;
  std::vector<Millis> edges_;  // Ascending: each time at which the parts that count change.
  std::vector<Member> members_;
  std::vector<std::uint32_t> starts_;       // Into `members_`, and then its size.
  std::vector<std::uint32_t> times_keys_;   // By series, for those that a part has.
  std::vector<const TailSamples*> newest_;  // By series, unless there are none.
};

}  // namespace sketchcar
