#pragma once

#include <memory>
#include <span>
#include <vector>

#include "precompute/series/series.h"

namespace sketchcar {

/// Finds a series from the hash of its labels as a sender spelled them.
///
/// `mutex` is shared by each write from start to end, so holding it exclusively also waits out all writes.
/// Only its exclusive holder may change the index or remove a series.
class KeyIndex {
 public:
  KeyIndex();
  ~KeyIndex();

  /// Sets found[i] to the series of entries[i], or to null.
  void find_all(std::span<const WriteBatch::Entry> entries, std::vector<Series*>& found) const;
  Series* find(SeriesKey key) const;

  void add(SeriesKey key, Series& series);
  void remove(Series& series);
  void clear();

  FairSharedMutex mutex;

 private:
  struct Map;
  std::unique_ptr<Map> map_;
};

}  // namespace sketchcar
