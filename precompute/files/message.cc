#include "precompute/files/message.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace sketchcar {

MessageWriter& MessageWriter::integer(std::uint32_t field, std::int64_t value) {
  protozero::pbf_writer(encoded_).add_sint64(field, value);
  return *this;
}

MessageWriter& MessageWriter::real(std::uint32_t field, double value) {
  protozero::pbf_writer(encoded_).add_double(field, value);
  return *this;
}

MessageWriter& MessageWriter::bytes(std::uint32_t field, std::string_view value) {
  protozero::pbf_writer(encoded_).add_bytes(field, value.data(), value.size());
  return *this;
}

Result<Message> Message::parse(std::string_view encoded) {
  Message message;
  try {
    for (protozero::pbf_reader reader(encoded.data(), encoded.size()); reader.next();) {
      Field& field = message.fields_.emplace_back(Field{.number = reader.tag()});
      switch (reader.wire_type()) {
        case protozero::pbf_wire_type::varint: field.integer = reader.get_sint64(); break;
        case protozero::pbf_wire_type::fixed64: field.real = reader.get_double(); break;
        case protozero::pbf_wire_type::length_delimited: {
          const protozero::data_view view = reader.get_view();
          field.bytes = {view.data(), view.size()};
          break;
        }
        default: reader.skip();
      }
    }
  } catch (const protozero::exception& error) {
    return make_error(ErrorCode::kCorrupt, "a record is not valid Protobuf: {}", error.what());
  }
  return message;
}

Message::Field Message::last(std::uint32_t field) const {
  for (std::size_t i = fields_.size(); i > 0; --i) {
    if (fields_[i - 1].number == field) return fields_[i - 1];
  }
  return {};
}

std::vector<std::int64_t> Message::all_integers(std::uint32_t field) const {
  std::vector<std::int64_t> values;
  for (const Field& one : fields_) {
    if (one.number == field) values.push_back(one.integer);
  }
  return values;
}

std::vector<std::string_view> Message::all_bytes(std::uint32_t field) const {
  std::vector<std::string_view> values;
  for (const Field& one : fields_) {
    if (one.number == field) values.push_back(one.bytes);
  }
  return values;
}

Result<std::vector<Message>> Message::all_messages(std::uint32_t field) const {
  std::vector<Message> values;
  for (const std::string_view encoded : all_bytes(field)) {
    ASSIGN_OR_RETURN(values.emplace_back(), parse(encoded));
  }
  return values;
}

}  // namespace sketchcar
