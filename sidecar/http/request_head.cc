#include "sidecar/http/request_head.h"

#include <algorithm>
#include <charconv>

#include "promql/model/ascii.h"
#include "sidecar/http/splitting.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxFields = 1000;

bool is_visible(std::string_view text) {
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](unsigned char c) { return c > ' ' && c != 0x7f; });
}

bool lists(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    if (equals_ignoring_case(trim_blanks(take_until(list, ',')), word)) return true;
  }
  return false;
}

Result<Headers> parse_fields(std::string_view text) {
  Headers headers;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (line.empty() || line == "\r") break;
    std::string_view rest = line;
    const std::string_view name = take_until(rest, ':');
    const std::string_view value = trim_blanks(rest);
    if (name.size() == line.size() || !is_visible(name) ||
        value.find_first_of(std::string_view("\r\0", 2)) != std::string_view::npos) {
      return make_error(ErrorCode::kBadData, "header line {} is malformed", headers.fields().size() + 1);
    }
    if (headers.fields().size() == kMaxFields) {
      return make_error(ErrorCode::kBadData, "the request has more than {} headers", kMaxFields);
    }
    headers.add(std::string(name), std::string(value));
  }
  return headers;
}

Result<std::optional<std::uint64_t>> body_length(const Headers& headers) {
  std::optional<std::uint64_t> bytes = 0;
  int framings = 0;
  for (const auto& [name, value] : headers.fields()) {
    if (equals_ignoring_case(name, "Transfer-Encoding")) {
      if (!equals_ignoring_case(value, "chunked")) {
        return make_error(ErrorCode::kBadData, "the only Transfer-Encoding supported is chunked");
      }
      bytes.reset();
      ++framings;
    } else if (equals_ignoring_case(name, "Content-Length")) {
      const char* end = value.data() + value.size();
      const auto [stop, error] = std::from_chars(value.data(), end, bytes.emplace());
      if (error != std::errc() || stop != end) {
        return make_error(ErrorCode::kBadData, "Content-Length is not a number of bytes");
      }
      ++framings;
    }
  }
  if (framings > 1) {
    return make_error(ErrorCode::kBadData, "give one Content-Length or one Transfer-Encoding, not several");
  }
  return bytes;
}

}  // namespace

Result<RequestHead> parse_request_head(std::string_view text) {
  std::string_view line = trim_blanks(take_until(text, '\n'));
  RequestHead head;
  HttpRequest& request = head.request;
  request.method = take_until(line, ' ');
  request.target = take_until(line, ' ');
  if (!is_visible(request.method) || !is_visible(request.target) ||
      (line != "HTTP/1.1" && line != "HTTP/1.0")) {
    return make_error(ErrorCode::kBadData, "the request line is not METHOD TARGET HTTP/1.1");
  }
  ASSIGN_OR_RETURN(request.headers, parse_fields(text));
  ASSIGN_OR_RETURN(head.body_bytes, body_length(request.headers));
  head.expects_continue = equals_ignoring_case(request.headers.get("Expect"), "100-continue");
  head.keeps_alive = line == "HTTP/1.1" && !lists(request.headers.get("Connection"), "close");
  return head;
}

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
