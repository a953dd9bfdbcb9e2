#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "precompute/series/series.h"
#include "promql/model/matcher.h"

namespace sketchcar {

struct Grouping;
struct KnownGroup;

/// Some series of one metric. They stay alive as long as it does, even if they are removed from their set.
struct Selection {
  std::vector<Series*> series;
  std::vector<const KnownGroup*> groups;  ///< That of each series, or empty where they are not known.
  std::shared_ptr<const void> keep_alive;
  std::shared_ptr<const void> keep_groups_alive;
};

/// The series of one metric, with an inverted index of the labels that queries filter on. Safe on any thread.
class SeriesSet {
 public:
  explicit SeriesSet(Metric* owner);
  ~SeriesSet();

  std::size_t size() const;
  std::size_t memory_bytes() const;  // Of the series and their indexes, without samples and panes.
  /// The spacing of the samples of a typical series, or 0 where none has enough to say.
  Millis typical_interval() const;

  /// The caller must see to it that remove_if() does not run while it uses the pointer.
  Series* find_or_add(const Labels& labels);

  Selection all() const;
  /// Takes no notice of matchers on the metric name. Given a `grouping`, it also gives the groups, unless
  /// remembering them takes too much memory.
  Selection select(const Selector& selector, const Grouping* grouping = nullptr) const;

  /// Frees what it remembers of groups, which only saves time.
  void forget_groups();
  void remove_if(const std::function<bool(Series&)>& is_unwanted);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
