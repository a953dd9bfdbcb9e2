#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/server_url.h"
#include "promql/model/result.h"

namespace sketchcar {

// These fail with kBadData.

std::string percent_encode(std::string_view text);  // Leaves only letters, digits and "-._~".
Result<std::string> percent_decode(std::string_view text);

/// The two halves of a request's target, still encoded. The query string comes without its "?".
std::string_view path_of(std::string_view target);
std::string_view query_of(std::string_view target);

/// The one spelling of a path: no empty, "." or ".." segments, and each encoded as percent_encode() does.
/// Escapes are decoded first, so an escaped slash or dot cannot hide a segment.
Result<std::string> normalize_path(std::string_view path);

/// The fields of a query string or form body, decoded, in order.
class Form {
 public:
  Form() = default;
  Form(std::initializer_list<std::pair<std::string, std::string>> fields) : fields_(fields) {}

  /// Appends the fields of `encoded`. Fails with kTooLarge past 10,000 fields.
  Status parse(std::string_view encoded);
  void add(std::string name, std::string value);
  std::string_view get(std::string_view name) const;  // The first value, or empty.
  std::vector<std::string_view> all(std::string_view name) const;
  void remove(std::string_view name);
  std::string encode() const;

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

bool is_loopback(std::string_view host);

}  // namespace sketchcar
