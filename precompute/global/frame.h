#pragma once

#include <map>
#include <optional>

#include "precompute/global/piece_coder.h"
#include "precompute/global/site.h"
#include "precompute/global/wire.pb.h"
#include "precompute/store.h"

namespace sketchcar {

/// How far a site had come when it sent a unit that may still change.
struct OpenState {
  Millis front = kStartOfTime;
  Millis highest = kStartOfTime;  ///< Its latest sample.
  Millis until = kStartOfTime;    ///< The latest time for which the unit may answer, while the edge is alive.
  double epsilon = 0;             ///< How far the gate has let it fall behind.
};

/// Units of a stream, in place of any that a hub has for those times.
struct StreamUpdate {
  PartPlan plan;
  Piece piece;  ///< It may have no steps.
  std::optional<OpenState> open;
  TimeSet withdrawn;  ///< These go first.
};

/// What one check of an edge found.
struct Shipment {
  PastChanges changes;
  std::vector<StreamUpdate> updates;
};

/// The units of `plan` that `changes` outdate.
TimeSet outdated_units(const PartPlan& plan, const PastChanges& changes);

/// Then old rows are forgotten, and a hub that has joined a broker's stream midway can read on.
constexpr Millis kLongestEpoch = kHour;

/// Writes the frames of one epoch, or reads them. Threads: one at a time.
class FrameCoder {
 public:
  std::string encode(const std::vector<StreamUpdate>& updates);
  /// Safe on any bytes, but after a failure the coder is of no more use.
  Result<std::vector<StreamUpdate>> decode(std::string_view bytes, PrometheusVersion version);

 private:
  std::vector<PieceCoder> slots_;
  std::map<std::tuple<std::uint64_t, bool, Millis>, std::size_t> slot_numbers_;
};

// The smaller parts of messages. Each reader is safe on any.

/// The most that one Frame or Answer may have, compressed or not.
constexpr std::size_t kMostMessageBytes = std::size_t{256} << 20;
/// Of one report, so that it is small enough for NATS.
constexpr std::size_t kMostPayloadBytes = 512 << 10;
std::string compressed(std::string_view bytes);
Result<std::string> decompressed(std::string_view bytes);
/// Copies of `head` that carry `payload` between them. Those of a frame are numbered on from it.
std::vector<std::string> reports_with(wire::Report head, std::string_view payload);

using WireTimes = google::protobuf::RepeatedField<std::int64_t>;
void write_times(const TimeSet& times, WireTimes& out);
TimeSet read_times(const WireTimes& in);

using WireChanges = google::protobuf::RepeatedPtrField<wire::Change>;
void write_changes(const PastChanges& changes, WireChanges& out);
PastChanges read_changes(const WireChanges& in);

void write_site(const Site& site, wire::Hello& out);
Site read_site(const wire::Hello& in);

void write_version(PrometheusVersion version, wire::Version& out);
PrometheusVersion read_version(const wire::Version& in);

}  // namespace sketchcar
