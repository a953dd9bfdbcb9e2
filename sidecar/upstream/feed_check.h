#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "sidecar/upstream/facts.h"

namespace sketchcar {

/// The block for prometheus.yml that feeds a sidecar on `port`. Where that listens on every address, the
/// block names the one that faces upstream, for which upstream's name may be looked up.
std::string remote_write_block(const Settings& settings, int port);

/// How `entry` would feed a sidecar badly, each as the end of a sentence about it.
std::vector<std::string> flaws_of(const RemoteWriteEntry& entry, const IngestSettings& ingest);

/// Logs why upstream's configuration will not feed this sidecar, or will feed it badly. A URL that does not
/// look like this sidecar's may be a proxy's or a container's, so only silence counts against it.
/// One thread at a time.
class FeedCheck {
 public:
  using WriteCounts = std::map<int, std::uint64_t>;

  /// `settings` must outlive this.
  FeedCheck(const Settings& settings, int port) : settings_(settings), port_(port) {}

  void read(const UpstreamFacts& facts, Millis now);
  /// `stream_time` is how far remote write has come, and `writes` counts all its requests by HTTP status.
  void observe(std::optional<Millis> stream_time, const WriteCounts& writes, Millis now);

 private:
  std::optional<std::string> refusals_among(const WriteCounts& writes) const;
  std::string cause_of_silence(const WriteCounts& writes) const;

  const Settings& settings_;
  const int port_;
  std::optional<std::vector<RemoteWriteEntry>> entries_;  // Nothing where upstream does not show them.
  Millis deadline_ = kEndOfTime;                          // By which samples should have come.
  std::optional<Millis> last_stream_time_;
  WriteCounts earlier_writes_;  // Those from before this wait for samples.
  bool is_fed_ = false;
  bool has_warned_of_silence_ = false;
};

}  // namespace sketchcar
