#pragma once

#include <map>
#include <mutex>
#include <string>

#include "promql/model/result.h"
#include "promql/parser/ast.h"
#include "sidecar/storage/findings.h"

namespace sketchcar {

/// The expressions that audits found wrong, by shape. Safe on any thread.
class Quarantine {
 public:
  static constexpr Millis kFirstPause = kMinute;
  static constexpr Millis kGrowth = 4;
  static constexpr Millis kLongestPause = kDay;
  /// A shape that has been free for this long starts afresh.
  static constexpr Millis kMemory = kDay;

  /// Goes on from what `findings` has, and keeps that up to date. It must outlive this.
  explicit Quarantine(FindingsFile& findings) : findings_(findings), sentences_(findings.get().quarantine) {}

  /// Returns how long queries that contain `culprit` are to be forwarded.
  Millis add(const Expr& culprit, Millis now);
  /// Fails with kCorrupt if `query` is to be forwarded.
  Status check(const Expr& query, Millis now) const;
  /// Whether `query` contains a culprit that has passed no audit since.
  bool is_on_probation(const Expr& query) const;
  void note_agreement(const Expr& query, Millis now);
  std::size_t size(Millis now) const;  ///< Of those that are being forwarded.

 private:
  void save();                                                    // Requires `mutex_`.
  std::vector<std::string> culprits_in(const Expr& query) const;  // Requires `mutex_`.

  FindingsFile& findings_;
  mutable std::mutex mutex_;
  std::map<std::string, QuarantineTerm> sentences_;
};

}  // namespace sketchcar
