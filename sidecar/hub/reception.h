#pragma once

#include "sidecar/hub/archive.h"

namespace sketchcar {

/// Takes what edges send, whatever the transport. Safe on any thread, and on any bytes.
class Reception {
 public:
  /// The references must outlive this.
  Reception(Fleet& fleet, Archive& archive) : fleet_(fleet), archive_(archive) {}

  /// Fails with kUnsupported, saying why, if the process that sent it is refused.
  Result<std::shared_ptr<HubEdge>> admit(const wire::Report& report) const;
  /// Fails likewise, or with kUnavailable if it is to be sent again. `stored_at` is for a frame that has
  /// waited in a broker, and so is no sign of life now.
  Status take(const wire::Report& report, std::size_t bytes, std::optional<Millis> stored_at = std::nullopt);

  struct ReleasedReply {
    std::string edge_id;  ///< Empty if there is nobody to tell.
    frames::Reply reply;
  };
  ReleasedReply take_released(std::string_view bytes, bool is_awaited,
                              std::optional<Millis> stored_at = std::nullopt);

 private:
  void greet(HubEdge& edge, const wire::Report& report);

  Fleet& fleet_;
  Archive& archive_;
};

}  // namespace sketchcar
