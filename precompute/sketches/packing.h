#pragma once

#include <span>
#include <string>

#include "precompute/encoding/byte_stream.h"

namespace sketchcar {

inline void append_varint(std::string& out, std::uint64_t value) {
  std::uint8_t bytes[kMaxVarintBytes];
  out.append(bytes, write_varint(bytes, value));
}

/// Appends numbers as they lie in memory.
template <typename T>
void append_raw(std::string& out, std::span<const T> values) {
  out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <typename T>
void append_raw(std::string& out, const T& value) {
  append_raw(out, std::span<const T>(&value, 1));
}

template <typename T>
T load_raw(const void* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
T read_raw(ByteReader& in) {
  const std::uint8_t* const at = in.take(sizeof(T));
  return in.ok() ? load_raw<T>(at) : T{};
}

/// A varint length and that many bytes.
inline void append_text(std::string& out, std::string_view text) {
  append_varint(out, text.size());
  out += text;
}

inline std::string_view read_text(ByteReader& in) {
  const std::size_t size = in.varint();
  const auto* const start = reinterpret_cast<const char*>(in.take(size));
  return in.ok() ? std::string_view(start, size) : std::string_view();
}

}  // namespace sketchcar
