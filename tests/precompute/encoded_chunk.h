#pragma once

#include <string>

#include "precompute/chunks/chunk.h"
#include "precompute/chunks/word_loops.h"

namespace sketchcar::testing {

/// Owns the columns that a Chunk points to.
struct EncodedChunk {
  static EncodedChunk of(SampleSpan samples) {
    EncodedChunk chunk{{samples.times.front(), samples.times.back()}, samples.size()};
    encode_times(samples.times, chunk.times);
    encode_values(samples.values, chunk.values);
    return chunk;
  }

  /// Each column has only the spare bytes that Chunk asks for, so that a sanitizer sees a read past them.
  bool decode(TimeRange range, SampleBuffer& out) const {
    const std::string padded_times = times + std::string(kSpareBytes, '\xff');
    const std::string padded_values = values + std::string(kSpareBytes, '\xff');
    return Chunk{span, count, {padded_times.data(), times.size()}, {padded_values.data(), values.size()}}
        .decode(range, out);
  }

  /// Sets at least every third value.
  bool pick(std::vector<double>& out) const {
    const std::string padded = values + std::string(kSpareBytes, '\xff');
    std::vector<std::uint32_t> indices;
    for (std::uint32_t index = 0; index < count + 3; index += 3) indices.push_back(index);
    const std::uint32_t* next = indices.data();
    out.resize(count + kSpareWords);
    return Chunk{span, count, {}, {padded.data(), values.size()}}.decode_values_at({0, count}, 0, next,
                                                                                   out.data());
  }

  TimeRange span;
  std::size_t count = 0;
  std::string times;
  std::string values;
};

}  // namespace sketchcar::testing
