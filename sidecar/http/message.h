#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "promql/model/result.h"
#include "sidecar/http/caller.h"

namespace sketchcar {

/// Header fields in the order received. Names compare without regard to case.
class Headers {
 public:
  using Field = std::pair<std::string, std::string>;

  Headers() = default;
  Headers(std::initializer_list<Field> fields) : fields_(fields) {}

  std::string_view get(std::string_view name) const;  // The first value, or empty.
  void add(std::string name, std::string value);
  void set(std::string name, std::string value);
  void remove(std::string_view name);
  const std::vector<Field>& fields() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

struct HttpRequest {
  std::string method;
  std::string target;  ///< The path and query string, still percent-encoded.
  Headers headers;
  std::string body;
  Caller caller;  ///< Copy it into each request that is made on this one's behalf.
};

struct HttpResponse {
  /// Replaces `piece` by the next part of a body, which is empty at the end. For one thread.
  using Stream = std::function<Status(std::string& piece)>;

  int status = 200;
  Headers headers;
  std::string body;
  Stream rest;  ///< If set, `body` is only the start. Copies share it, and it can be read once.
  std::shared_ptr<const Allowance> allowance;  ///< If set, it counts `body` as memory in use.
};

/// Moves the rest into `body` until that is whole or has `max_bytes`. Where it fails for want of
/// memory, nothing is lost: `rest` goes on from there.
Status gather(HttpResponse& response, std::size_t max_bytes, const Caller& caller);

HttpResponse text_response(int status, std::string text);  // Ends the text with a newline.
HttpResponse json_response(int status, std::string json);
HttpResponse redirect_response(std::string location);

}  // namespace sketchcar
