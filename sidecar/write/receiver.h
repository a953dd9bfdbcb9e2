#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "config/settings.h"
#include "precompute/write_batch.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// Answers `POST /api/v1/write`. Safe on any thread.
class WriteReceiver {
 public:
  /// Applies a decoded batch, as Store::write() does.
  using Apply = std::function<WriteOutcome(const WriteBatch&)>;

  /// Without a `seed` for the series keys, it draws one at random.
  WriteReceiver(const LimitSettings& limits, Apply apply);
  WriteReceiver(const LimitSettings& limits, Apply apply, std::uint64_t seed);
  ~WriteReceiver();

  /// A label that has one of these values is stripped from now on. A change gives every series a new key.
  void set_external_labels(std::map<std::string, std::string> labels);

  /// 204; or 400, 413, 415 or 503 with the cause as text. A 400 for some samples keeps the others.
  /// `admit` is optional. It runs once the request has been decoded, and if it fails nothing is applied.
  HttpResponse receive(const HttpRequest& request, const std::function<Status()>& admit = {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
