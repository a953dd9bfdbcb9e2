#pragma once

#include <functional>
#include <vector>

#include "precompute/write_batch.h"

namespace sketchcar {

/// A write that has been decoded, and neither logged nor applied. It has at least one series.
struct SentRequest {
  const WriteBatch& batch;
  /// The labels as they were sent, unchecked, or none where they cannot be read. They last until the next
  /// call.
  std::function<std::span<const Label>(const WriteBatch::Entry&)> labels_of;
};

/// Changes the labels of a series, as they were sent, before it is stored.
using Relabel = std::function<void(std::span<Label>)>;

/// What is to become of a whole request.
struct Screening {
  bool is_ignored = false;  ///< It is acknowledged, and leaves no trace.
  Relabel relabel;  ///< Optional. The store asks for labels once, so a series must always get the same.
};

/// Fails with kUnavailable to have the request sent again.
using Screen = std::function<Result<Screening>(const SentRequest&)>;

}  // namespace sketchcar
