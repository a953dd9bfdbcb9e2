#pragma once

#include "promql/model/matrix.h"
#include "promql/model/result.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// The values in a response to an instant query, which may be gzipped. If it is an error, fails with its
/// message. Also fails on anything but a scalar or a vector of floats, and where the caller's memory has no
/// room. It reads the rest of a streamed response.
Result<Matrix> read_instant_reply(const HttpResponse& reply, const Caller& caller = {});

/// Likewise for a range query on `grid`.
Result<Matrix> read_range_reply(const HttpResponse& reply, const Grid& grid, std::size_t max_points);

}  // namespace sketchcar
