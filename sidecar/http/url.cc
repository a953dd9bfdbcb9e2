#include "sidecar/http/url.h"

#include <charconv>

#include "sidecar/http/splitting.h"

namespace sketchcar {
namespace {

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
         c == '_' || c == '~';
}

Result<std::string> decode(std::string_view text, char plus) {
  std::string decoded(text.size(), 0);
  char* out = decoded.data();
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      *out++ = text[at] == '+' ? plus : text[at];
      continue;
    }
    const std::string_view escape = text.substr(at, 3);
    const char* end = escape.data() + escape.size();
    unsigned char byte = 0;
    if (escape.size() < 3 || std::from_chars(escape.data() + 1, end, byte, 16).ptr != end) {
      return make_error(ErrorCode::kBadData, "invalid URL escape \"{}\"", escape);
    }
    *out++ = static_cast<char>(byte);
    at += 2;
  }
  decoded.resize(static_cast<std::size_t>(out - decoded.data()));
  return decoded;
}

}  // namespace

bool is_loopback(std::string_view host) {
  if (host.starts_with("::ffff:")) host.remove_prefix(7);  // IPv4, as an IPv6 socket sees it.
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return host == "localhost" || host == "::1" || (is_numeric && host.starts_with("127."));
}

std::string percent_encode(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  encoded.reserve(text.size());
  for (const char c : text) {
    if (is_unreserved(c)) {
      encoded += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      encoded += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return encoded;
}

Result<std::string> percent_decode(std::string_view text) { return decode(text, '+'); }

std::string_view path_of(std::string_view target) { return take_until(target, '?'); }

std::string_view query_of(std::string_view target) {
  take_until(target, '?');
  return target;
}

Result<std::string> normalize_path(std::string_view path) {
  if (!path.starts_with('/')) return make_error(ErrorCode::kBadData, "the path must start with a slash");
  ASSIGN_OR_RETURN(const std::string decoded, percent_decode(path));
  std::string normal;
  for (std::string_view rest = decoded; !rest.empty();) {
    const std::string_view segment = take_until(rest, '/');
    if (segment == "..") {
      if (!normal.empty()) normal.erase(normal.rfind('/'));
    } else if (!segment.empty() && segment != ".") {
      normal += '/';
      normal += percent_encode(segment);
    }
  }
  if (normal.empty()) normal = "/";
  return normal;
}

Status Form::parse(std::string_view encoded) {
  constexpr std::size_t kMaxFields = 10'000;  // Each takes 64 bytes here, and as few as one there.
  while (!encoded.empty()) {
    if (fields_.size() >= kMaxFields)
      return make_error(ErrorCode::kTooLarge, "the request has more than {} parameters", kMaxFields);
    std::string_view field = take_until(encoded, '&');
    // Prometheus skips such a field, so reading it here would answer another question.
    if (field.find(';') != std::string_view::npos) {
      return make_error(ErrorCode::kBadData, "a semicolon in a parameter must be written as %3B");
    }
    ASSIGN_OR_RETURN(std::string name, decode(take_until(field, '='), ' '));
    ASSIGN_OR_RETURN(std::string value, decode(field, ' '));
    add(std::move(name), std::move(value));
  }
  return {};
}

void Form::add(std::string name, std::string value) {
  fields_.emplace_back(std::move(name), std::move(value));
}

std::string_view Form::get(std::string_view name) const {
  for (const auto& [field_name, value] : fields_) {
    if (field_name == name) return value;
  }
  return {};
}

std::vector<std::string_view> Form::all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [field_name, value] : fields_) {
    if (field_name == name) values.push_back(value);
  }
  return values;
}

void Form::remove(std::string_view name) {
  std::erase_if(fields_, [name](const auto& field) { return field.first == name; });
}

std::string Form::encode() const {
  std::string encoded;
  for (const auto& [name, value] : fields_) {
    if (!encoded.empty()) encoded += '&';
    encoded += percent_encode(name) + '=' + percent_encode(value);
  }
  return encoded;
}

}  // namespace sketchcar
