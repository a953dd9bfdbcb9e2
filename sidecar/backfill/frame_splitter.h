#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

/// Cuts a streamed remote read into its messages. A frame is a varint length, a big-endian CRC-32C, and the
/// message. Holds no more than one frame.
class FrameSplitter {
 public:
  using Visitor = std::function<Status(std::string_view message)>;

  /// Takes the next piece of the stream, cut anywhere. Fails with kCorrupt, or with the visitor's error.
  Status feed(std::string_view piece, const Visitor& visit);
  /// Fails with kCorrupt unless the stream ended between frames.
  Status finish() const;

 private:
  std::string pending_;
};

}  // namespace sketchcar
