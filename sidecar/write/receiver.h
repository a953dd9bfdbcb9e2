#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "config/settings.h"
#include "precompute/write_batch.h"
#include "sidecar/http/message.h"
#include "sidecar/write/screening.h"

namespace sketchcar {

struct ReceiverOptions {
  /// Writes wait for each other rather than decode into more than a small share of this.
  Live<std::size_t> memory_limit_bytes = StorageSettings{}.memory_limit_bytes;
  std::optional<std::uint64_t> seed;  ///< For the series keys. Without one, it is drawn at random.
  Screen screen;                      ///< Without one, every request is taken.
};

/// Answers `POST /api/v1/write`. Safe on any thread.
class WriteReceiver {
 public:
  /// Applies a decoded batch, as Store::write() does.
  using Apply = std::function<WriteOutcome(const WriteBatch&)>;

  WriteReceiver(const LimitSettings& limits, Apply apply, const ReceiverOptions& options = {});
  ~WriteReceiver();

  /// A label that has one of these values is stripped from now on. A change gives every series a new key.
  void set_external_labels(std::map<std::string, std::string> labels);

  /// 204; or 400, 413, 415 or 503 with the cause as text. A 400 for some samples keeps the others.
  /// `admit` is optional. It runs once the request has passed the screen, and if it fails nothing is applied.
  HttpResponse receive(const HttpRequest& request, const std::function<Status()>& admit = {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
