#include "tests/fuzz/parts.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace sketchcar::testing {

std::optional<std::vector<Part>> split_parts(std::string_view message) try {
  std::vector<Part> parts;
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    Part& part = parts.emplace_back(Part{reader.tag(), static_cast<Part::Kind>(reader.wire_type())});
    switch (part.kind) {
      case Part::Kind::kVarint: part.number = reader.get_uint64(); break;
      case Part::Kind::kFixed64: part.number = reader.get_fixed64(); break;
      case Part::Kind::kBytes: part.bytes = reader.get_bytes(); break;
      default: return std::nullopt;
    }
  }
  return parts;
} catch (const protozero::exception&) {
  return std::nullopt;
}

std::string join_parts(const std::vector<Part>& parts) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Part& part : parts) {
    switch (part.kind) {
      case Part::Kind::kVarint: writer.add_uint64(part.tag, part.number); break;
      case Part::Kind::kFixed64: writer.add_fixed64(part.tag, part.number); break;
      case Part::Kind::kBytes: writer.add_bytes(part.tag, part.bytes); break;
    }
  }
  return message;
}

}  // namespace sketchcar::testing
