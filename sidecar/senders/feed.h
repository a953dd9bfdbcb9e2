#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "sidecar/senders/replica_series.h"

namespace sketchcar {

/// By when a server has sent all its series, at Prometheus's default scrape interval.
constexpr Millis kScrapeRound = 70 * kSecond;

/// The series that one server writes, and that its twins write too. Two clusters may both call their replicas
/// a and b, so labels do not say which series these are. Being sent in one request does.
struct Feed {
  /// Takes note of a request that is taken.
  void note(std::span<const ReplicaSeries> series, Millis now);
  /// Takes note of the labels of one of its series.
  void narrow_to(std::span<const Label> labels);
  /// Whether `labels` have all that the feed's series have in common.
  bool may_hold(std::span<const Label> labels) const;
  /// Whether the label is that of its series, and not of a server. One scrape of an application may fill
  /// several requests, each with one value. But all have the scrape's time, and the label is not on `up`.
  bool has_own_label() const { return has_come_with_unlabelled || (has_simultaneous_copy && !has_up); }
  /// Whether its server may have series that it has yet to send for the first time.
  bool is_young(Millis now) const;
  /// For one that turns out to be the same. Requires that neither has been absorbed.
  static void absorb(const std::shared_ptr<Feed>& kept, Feed& other);
  /// Follows `absorbed_by`, and shortens the way for the next time.
  static const std::shared_ptr<Feed>& current(std::shared_ptr<Feed>& feed);

  const Mark* stored_as = nullptr;  ///< The replica that wrote it first.
  const Mark* leader = nullptr;
  Millis begun_at = 0;
  Millis heard_at = kStartOfTime;
  Millis front = kStartOfTime;     ///< The time of the newest sample that was taken.
  Millis first_time = kEndOfTime;  ///< Of the oldest.
  Millis interval = 0;             ///< The longest between two samples of a series, or 0.

  bool has_up = false;
  bool has_come_with_unlabelled = false;  ///< In a request with series that lack the label.
  bool has_simultaneous_copy = false;     ///< Under another value of the label, with the very same times.
  std::optional<std::vector<std::uint64_t>> common_labels;  ///< Hashes.
  std::shared_ptr<Feed> absorbed_by;
};

}  // namespace sketchcar
