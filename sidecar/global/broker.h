#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/settings.h"
#include "promql/model/result.h"
#include "promql/model/time.h"

namespace sketchcar {

// An edge's id is one token of a subject.
constexpr const char* kReportsSubject = "sketchcar.reports";
std::string subject_for(std::string_view prefix, std::string_view edge_id);
constexpr std::string_view kOrdersPrefix = "sketchcar.orders";
constexpr std::string_view kAnswersPrefix = "sketchcar.answers";
constexpr std::string_view kNoticesPrefix = "sketchcar.notices";  ///< For the replies to released frames.

/// One connection to NATS, where a JetStream stream holds the frames of all edges.
///
/// It never reconnects: after a failure, which is kUnavailable, connect again.
/// Threads: one at a time, but send(), publish() and extent() on any.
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

  struct Message {
    std::string reply_to;
    std::string bytes;
  };

  /// The link has URLs with commas between them, of which it uses any one that answers. Any TLS file makes it
  /// insist on TLS.
  static Result<std::shared_ptr<Broker>> connect(const LinkSettings& link);
  static std::string name_of(std::string_view urls);  // Without credentials.
  ~Broker();

  // Plain messages, which need no JetStream. Those that nobody listens for are lost.
  Status send(const std::string& subject, std::string_view bytes, const std::string& reply_to = "");
  Status listen_to(const std::string& subject);
  Result<std::optional<Message>> next_message(Millis wait);  // Requires listen_to().

  /// Returns once the frame is stored. A repeat is stored once.
  Status publish(std::string_view frame);

  // For a hub.
  /// Creates the stream, or makes one that a hub created keep frames for at least `max_age`. Any other is
  /// left as it is. Returns how much of `max_age` the stream keeps.
  Result<Millis> provide_stream(Millis max_age);
  Result<Extent> extent() const;
  Status read_after(std::uint64_t number);
  Result<std::optional<StoredFrame>> next_frame(Millis wait);  // Requires read_after().

 private:
  struct Handles;
  explicit Broker(std::unique_ptr<Handles> handles);
  std::unique_ptr<Handles> handles_;
};

}  // namespace sketchcar
