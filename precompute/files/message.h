#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "promql/model/result.h"

namespace sketchcar {

/// Builds a Protobuf message whose fields are `sint64`, `double`, or of a length-delimited type.
class MessageWriter {
 public:
  MessageWriter& integer(std::uint32_t field, std::int64_t value);
  MessageWriter& real(std::uint32_t field, double value);
  MessageWriter& bytes(std::uint32_t field, std::string_view value);
  MessageWriter& message(std::uint32_t field, const MessageWriter& value) {
    return bytes(field, value.encoded());
  }

  const std::string& encoded() const { return encoded_; }
  void clear() { encoded_.clear(); }

 private:
  std::string encoded_;
};

/// Such a message, parsed. It points into its input. A field that is missing reads as zero or empty.
class Message {
 public:
  /// Safe on any input: fails with kCorrupt.
  static Result<Message> parse(std::string_view encoded);

  std::int64_t integer(std::uint32_t field) const { return last(field).integer; }
  double real(std::uint32_t field) const { return last(field).real; }
  std::string_view bytes(std::uint32_t field) const { return last(field).bytes; }
  bool has(std::uint32_t field) const { return last(field).number == field; }

  // For repeated fields, which must not be packed.
  std::vector<std::int64_t> all_integers(std::uint32_t field) const;
  std::vector<std::string_view> all_bytes(std::uint32_t field) const;
  Result<std::vector<Message>> all_messages(std::uint32_t field) const;

 private:
  struct Field {
    std::uint32_t number = 0;
    std::int64_t integer = 0;
    double real = 0;
    std::string_view bytes;
  };
  Field last(std::uint32_t field) const;

  std::vector<Field> fields_;
};

}  // namespace sketchcar
