#include "sidecar/http/url.h"

#include <re2/re2.h>

#include <boost/url/encode.hpp>
#include <boost/url/ipv4_address.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "promql/model/splitting.h"

namespace sketchcar {
namespace {

namespace urls = boost::urls;

Result<std::string> decode(std::string_view text, bool is_form) {
  urls::encoding_opts options;
  options.space_as_plus = is_form;
  if (const auto encoded = urls::make_pct_string_view(text)) return encoded->decode(options);
  // Prometheus quotes the first bad escape, and Boost does not say where that is.
  static const RE2 kBadEscape("(?s)^(?:[^%]|%[[:xdigit:]]{2})*(%.{0,2})", RE2::Latin1);
  std::string escape;
  RE2::PartialMatch(text, kBadEscape, &escape);
  return make_error(ErrorCode::kBadData, "invalid URL escape \"{}\"", escape);
}

}  // namespace

bool is_loopback(std::string_view host) {
  if (host.starts_with("::ffff:")) host.remove_prefix(7);  // IPv4, as an IPv6 socket sees it.
  const auto address = urls::parse_ipv4_address(host);
  return host == "localhost" || host == "::1" || (address && address->is_loopback());
}

std::string percent_encode(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

Result<std::string> percent_decode(std::string_view text) { return decode(text, /*is_form=*/false); }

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
    ASSIGN_OR_RETURN(std::string name, decode(take_until(field, '='), /*is_form=*/true));
    ASSIGN_OR_RETURN(std::string value, decode(field, /*is_form=*/true));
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
