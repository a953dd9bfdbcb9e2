#pragma once

#include <memory>
#include <optional>

#include "config/ingest_settings.h"
#include "sidecar/senders/ignored_senders.h"
#include "sidecar/senders/own_stream.h"

namespace sketchcar {

class DataFolder;
class Election;
class HttpClient;
class Store;
class UpstreamFilter;

/// Decides whose writes are taken, so that both halves of a high-availability pair do not double every sum:
/// with an upstream its own, and otherwise those of one replica of each pair. Safe on any thread.
class Senders {
 public:
  /// `upstream` and `folder` may be null. The references and pointers must outlive this.
  Senders(const IngestSettings& settings, Store& store, HttpClient* upstream, const DataFolder* folder,
          Clock clock);
  ~Senders();

  /// `replayed_at` is when a request of the write-ahead log came.
  Result<Screening> screen(const SentRequest& request, std::optional<Millis> replayed_at);

  // As in UpstreamFilter. These require an upstream.
  void follow(const OwnStream& stream);
  void step();

  std::vector<IgnoredSender> ignored() const { return ignored_.list(clock_()); }
  std::string metrics() const { return ignored_.metrics(clock_()); }

 private:
  const Clock clock_;
  IgnoredSenders ignored_;
  std::unique_ptr<UpstreamFilter> filter_;  // Either this or the next is null.
  std::unique_ptr<Election> election_;
};

}  // namespace sketchcar
