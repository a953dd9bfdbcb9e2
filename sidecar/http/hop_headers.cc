#include "sidecar/http/hop_headers.h"

#include <algorithm>

#include "promql/model/ascii.h"
#include "promql/model/splitting.h"

namespace sketchcar {
namespace {

bool lists(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    if (equals_ignoring_case(trim_blanks(take_until(list, ',')), word)) return true;
  }
  return false;
}

}  // namespace

Headers end_to_end(const Headers& headers) {
  constexpr std::string_view kPerHop[] = {"Connection",
                                          "Content-Length",
                                          "Expect",
                                          "Host",
                                          "Keep-Alive",
                                          "Proxy-Authenticate",
                                          "Proxy-Authorization",
                                          "Proxy-Connection",
                                          "TE",
                                          "Trailer",
                                          "Transfer-Encoding",
                                          "Upgrade"};
  const std::string_view also_per_hop = headers.get("Connection");
  Headers kept;
  for (const Headers::Field& field : headers.fields()) {
    const auto is_field = [&](std::string_view name) { return equals_ignoring_case(name, field.first); };
    if (std::none_of(std::begin(kPerHop), std::end(kPerHop), is_field) && !lists(also_per_hop, field.first)) {
      kept.add(field.first, field.second);
    }
  }
  return kept;
}

}  // namespace sketchcar
