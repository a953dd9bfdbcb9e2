#pragma once

#include <map>

#include "precompute/manifest/manifest.pb.h"
#include "precompute/manifest/saved_state.h"

namespace sketchcar {

using BlocksByNumber = std::map<std::uint64_t, std::shared_ptr<const BlockFile>>;

void encode_times(const TimeSet& times, google::protobuf::RepeatedField<std::int64_t>& bounds);
void encode_stream(const SavedStream& stream, manifest::Header& header);
/// Leaves out the heads of `metric`, and adds the blocks of its sections to `blocks`.
void encode_metric(const SavedMetric& metric, manifest::Metric& record, BlocksByNumber& blocks);

/// Opens the blocks that are not in `blocks` yet. Fails with kCorrupt, or kUnavailable if one cannot be
/// opened.
Result<SavedMetric> decode_metric(const manifest::Metric& record, BlockFolder& folder,
                                  BlocksByNumber& blocks);

}  // namespace sketchcar
