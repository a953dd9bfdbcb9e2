#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
};

struct HttpResponse {
  int status = 200;
  Headers headers;
  std::string body;
};

HttpResponse text_response(int status, std::string text);  // Ends the text with a newline.
HttpResponse json_response(int status, std::string json);
HttpResponse redirect_response(std::string location);

}  // namespace sketchcar
