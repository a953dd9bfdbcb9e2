#pragma once

#include <map>

#include "sidecar/senders/mark.h"

namespace sketchcar {

class DataFolder;

/// Which replicas have been seen to write the same series, and which of them led last. Each change is on disk
/// before it takes effect, so the write-ahead log is replayed as it was written. One owner at a time.
class KnownPairs {
 public:
  /// Loads what `folder` holds, or sets it aside. With no folder, nothing is saved.
  explicit KnownPairs(const DataFolder* folder);

  bool has_twins(const Mark& stored_as) const { return pairs_.contains(stored_as); }
  bool are_twins(const Mark& one, const Mark& other) const;
  bool is_paired(const Mark& replica) const;
  Mark leader_of(const Mark& stored_as) const;
  /// The mark that the series of `replica` are stored with: its own, unless it is a twin of another.
  Mark stored_as(const Mark& replica) const;

  // These fail with kUnavailable, and then change nothing.
  Status add_twin(const Mark& stored_as, const Mark& twin);
  Status set_leader(const Mark& stored_as, const Mark& leader);

 private:
  struct Pair {
    std::string leader;
    std::vector<std::string> twins;  ///< The newest is last.
  };
  using Pairs = std::map<Mark, Pair>;

  static Result<Pairs> decode(std::string_view bytes);
  Status replace(Pairs pairs);

  const DataFolder* folder_;
  Pairs pairs_;
};

}  // namespace sketchcar
