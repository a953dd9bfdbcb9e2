#pragma once

#include <protozero/pbf_reader.hpp>
#include <stdexcept>
#include <string_view>

#include "promql/model/histogram_pool.h"
#include "promql/model/labels.h"
#include "promql/model/result.h"
#include "promql/model/sample.h"
#include "sidecar/http/request_memory.h"

namespace sketchcar {

// The Protobuf messages that remote write and remote read share, read in place. As in protozero, damage
// throws; decoders catch that at their edge with catching_damage().

/// These name a field as `pbf_reader::tag_and_type()` does.
constexpr std::uint32_t bytes_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited);
}
constexpr std::uint32_t varint_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t double_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::fixed64);
}

struct DamagedMessage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NoRoom : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename T>
[[gnu::noinline]] void grow(std::vector<T>& items, MemoryLease& memory) {
  constexpr std::size_t kLeastItems = 16;
  const std::size_t more = std::max(items.size(), kLeastItems);
  if (const Status room = memory.add(more * sizeof(T)); !room.ok()) throw NoRoom(room.error().message);
  items.reserve(items.size() + more);
}

/// Two bytes of a message may decode to dozens, so buffers are counted as they grow.
template <typename T>
std::vector<T>& with_room(std::vector<T>& items, MemoryLease& memory) {
  if (items.size() == items.capacity()) [[unlikely]]
    grow(items, memory);
  return items;
}

inline protozero::pbf_reader read_message(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

inline std::string_view get_bytes(protozero::pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// For a field that matched no case. Skipping a known one, up to `last_known_tag`, would lose data.
inline void skip_unknown(protozero::pbf_reader& reader, std::uint32_t last_known_tag) {
  if (reader.tag() <= last_known_tag) throw DamagedMessage("a field has the wrong wire type");
  reader.skip();
}

inline Label read_label(protozero::pbf_reader reader) {
  Label label;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): label.name = get_bytes(reader); break;
      case bytes_field(2): label.value = get_bytes(reader); break;
      default: skip_unknown(reader, 2);
    }
  }
  return label;
}

/// A sender's NaN may have any bits, even those that here stand for a histogram.
inline double as_float(double sent) {
  return is_histogram(sent) ? std::numeric_limits<double>::quiet_NaN() : sent;
}

[[gnu::always_inline]] inline Sample read_sample(protozero::pbf_reader reader) {
  Sample sample;  // Senders leave out a zero.
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case double_field(1): sample.value = as_float(reader.get_double()); break;
      case varint_field(2): sample.time = reader.get_int64(); break;
      default: skip_unknown(reader, 2);
    }
  }
  return sample;
}

/// Runs `decode`, which returns a Status, and turns damage to the message that it reads into kCorrupt,
/// and a want of memory into kUnavailable.
template <typename Decode>
Status catching_damage(std::string_view message_name, const Decode& decode) {
  const auto damaged = [message_name](std::string_view why) {
    return make_error(ErrorCode::kCorrupt, "malformed {}: {}", message_name, why);
  };
  try {
    return decode();
  } catch (const NoRoom& refusal) {
    return Error{ErrorCode::kUnavailable, refusal.what()};
  } catch (const DamagedMessage& damage) {
    return damaged(damage.what());
  } catch (const protozero::end_of_buffer_exception&) {
    return damaged("a field is cut short");
  } catch (const protozero::exception&) {
    return damaged("it is not Protobuf");
  }
}

}  // namespace sketchcar
