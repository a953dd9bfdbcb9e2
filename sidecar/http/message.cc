#include "sidecar/http/message.h"

#include <algorithm>

#include "promql/model/allowance.h"
#include "promql/model/ascii.h"

namespace sketchcar {

std::string_view Headers::get(std::string_view name) const {
  for (const auto& [field_name, value] : fields_) {
    if (equals_ignoring_case(field_name, name)) return value;
  }
  return {};
}

void Headers::add(std::string name, std::string value) {
  fields_.emplace_back(std::move(name), std::move(value));
}

void Headers::set(std::string name, std::string value) {
  remove(name);
  add(std::move(name), std::move(value));
}

void Headers::remove(std::string_view name) {
  std::erase_if(fields_, [name](const Field& field) { return equals_ignoring_case(field.first, name); });
}

Status gather(HttpResponse& response, std::size_t max_bytes, const Caller& caller) {
  if (!response.rest) return {};
  const std::shared_ptr<Allowance> allowance = caller.new_allowance();
  response.allowance = allowance;
  RETURN_IF_ERROR(allowance->keep(2 * response.body.size()));
  for (std::string piece; response.body.size() < max_bytes;) {
    RETURN_IF_ERROR(response.rest(piece));
    if (piece.empty()) {
      response.rest = nullptr;
      break;
    }
    response.body += piece;
    RETURN_IF_ERROR(allowance->keep(2 * piece.size()));  // A string has two copies while it moves.
  }
  return {};
}

HttpResponse text_response(int status, std::string text) {
  if (!text.ends_with('\n')) text += '\n';
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, std::move(text)};
}

HttpResponse json_response(int status, std::string json) {
  return {status, {{"Content-Type", "application/json"}}, std::move(json)};
}

HttpResponse redirect_response(std::string location) { return {302, {{"Location", std::move(location)}}}; }

}  // namespace sketchcar
