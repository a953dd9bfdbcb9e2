#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/security_settings.h"
#include "promql/model/result.h"
#include "promql/model/time.h"

namespace sketchcar {

/// One connection to NATS, where a JetStream stream holds the frames of all edges.
///
/// It never reconnects: after a failure, which is kUnavailable, connect again.
/// Threads: one at a time, but extent() on any.
class Broker {
 public:
  /// The stream holds the frames numbered in (before_first, last].
  struct Extent {
    std::uint64_t before_first = 0;
    std::uint64_t last = 0;
    std::int64_t created = 0;  ///< Differs for a stream that was deleted and made again.
  };
  struct StoredFrame {
    std::uint64_t number = 0;
    Millis stored_at = 0;  ///< By the broker's clock.
    std::string bytes;
  };

  /// Takes URLs with commas between them, and uses any one that answers. Any TLS file makes it insist on TLS.
  static Result<std::unique_ptr<Broker>> connect(const std::string& urls, const ClientSecurity& security);
  static std::string name_of(std::string_view urls);  // Without credentials.
  ~Broker();

  // For an edge.
  /// Returns once the frame is stored. A repeat is stored once.
  Status publish(std::string_view frame);
  Status listen_as(std::string_view edge_id);
  std::optional<std::string> next_notice();  // Requires listen_as(). Does not wait.

  // For a hub.
  /// Creates the stream, or makes one that a hub created keep frames for at least `max_age`. Any other is
  /// left as it is. Returns how much of `max_age` the stream keeps.
  Result<Millis> provide_stream(Millis max_age);
  Result<Extent> extent() const;
  Status read_after(std::uint64_t number);
  Result<std::optional<StoredFrame>> next_frame(Millis wait);  // Requires read_after().
  Status notify(std::string_view edge_id, std::string_view notice);

 private:
  struct Handles;
  explicit Broker(std::unique_ptr<Handles> handles);
  std::unique_ptr<Handles> handles_;
};

}  // namespace sketchcar
