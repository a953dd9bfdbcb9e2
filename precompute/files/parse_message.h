#pragma once

#include <limits>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

/// Parses a generated Protobuf message. Safe on any bytes, in time and memory that are linear in their size.
/// Fails with kTooLarge from 2 GiB, which is Protobuf's limit, and otherwise with kCorrupt.
template <typename Generated>
Result<Generated> parse_message(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max())
    return make_error(ErrorCode::kTooLarge, "a record of {} bytes is too long for Protobuf", bytes.size());
  Generated message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return Error{ErrorCode::kCorrupt, "a record is not valid Protobuf"};
  return message;
}

}  // namespace sketchcar
