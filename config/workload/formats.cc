#include "config/workload/formats.h"

#include <fmt/format.h>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <charconv>
#include <functional>

#include "config/values.h"
#include "config/workload/date_math.h"
#include "promql/model/splitting.h"

namespace sketchcar {
namespace {

namespace urls = boost::urls;

using Values = std::vector<std::string>;
using Writer = std::function<std::string(const std::string&)>;

constexpr auto kUriSyntax = urls::unreserved_chars + ";/?:@&=+$,#";

std::string unchanged(const std::string& value) { return value; }

std::string joined(const Values& values, std::string_view separator, const Writer& write = unchanged) {
  std::string text = write(values.front());
  for (std::size_t index = 1; index < values.size(); ++index)
    text.append(separator).append(write(values[index]));
  return text;
}

std::string escaped(std::string_view value, std::string_view special, std::string_view escape = "\\") {
  std::string text;
  for (const char c : value)
    text.append(special.find(c) == std::string_view::npos ? "" : escape).push_back(c);
  return text;
}

std::string as_html(const std::string& value) {
  constexpr std::string_view kSpecial = "&<>\"'/";
  constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;", "&#47;"};
  std::string text;
  for (const char c : value)
    text += kSpecial.find(c) == std::string_view::npos ? std::string{c} : kEntities[kSpecial.find(c)];
  return text;
}

std::string in_double_quotes(const std::string& value) { return '"' + escaped(value, "\"") + '"'; }
std::string in_single_quotes(const std::string& value) { return '\'' + escaped(value, "'") + '\''; }
std::string as_sql(const std::string& value) { return '\'' + escaped(escaped(value, "'", "'"), "\"") + '\''; }
std::string as_json(const std::string& value) { return '"' + escaped(value, "\\\"") + '"'; }
std::string as_regex(const std::string& value) { return escaped(value, "\\^$*+?.()|[]{}/"); }
std::string as_string(const std::string& value) { return escaped(value, "\\\""); }
std::string as_regex_in_string(const std::string& value) {
  return as_string(escaped(value, "\\^$*+?.()|[]{}"));
}
std::string as_lucene(const std::string& value) {
  return as_number(value).ok() ? value : escaped(value, "!*+-=<> \t&|()[]{}^~?:\\/\"");
}

std::string alternatives(const Values& values, const Writer& write) {
  return values.size() == 1 ? write(values[0]) : '(' + joined(values, "|", write) + ')';
}

std::string as_date(const std::string& value, std::string_view pattern) {
  Millis time = 0;
  if (std::from_chars(value.data(), value.data() + value.size(), time).ec != std::errc()) return "NaN";
  if (pattern == "ms") return value;
  if (pattern == "seconds") return std::to_string(floor_div(floor_div(time, kSecond / 2) + 1, 2));
  return format_date(time, pattern.empty() || pattern == "iso" ? "YYYY-MM-DD[T]HH:mm:ss.SSS[Z]" : pattern);
}

std::string as_parameters(const Values& values, std::string_view name, std::string_view prefix) {
  return joined(values, "&", [name, prefix](const std::string& value) {
    return urls::encode(name, urls::unreserved_chars) + '=' +
           urls::encode(std::string(prefix) + value, urls::unreserved_chars);
  });
}

std::string as_shown(const Variable& variable) {
  if (variable.is_all) return "All";
  return joined(variable.selected, " + ", [&variable](const std::string& value) {
    const auto text = variable.properties.find({value, "text"});
    return text == variable.properties.end() ? value : text->second;
  });
}

}  // namespace

std::string format_variable(std::string_view name, const Variable& variable, std::string_view format) {
  const Values& values = variable.selected;
  const bool is_list = variable.is_multiple || values.size() > 1;
  const std::string braced = is_list ? '{' + joined(values, ",") + '}' : values[0];
  const bool has_arguments = format.find(':') != std::string_view::npos;
  const std::string_view kind = take_until(format, ':');
  if (kind == "text") return as_shown(variable);
  if (variable.is_all && !variable.all_value.empty()) return variable.all_value;
  if (kind.empty()) return is_list ? alternatives(values, as_regex_in_string) : as_string(values[0]);
  if (kind == "csv" || kind == "raw") return joined(values, ",");
  if (kind == "pipe") return joined(values, "|");
  if (kind == "join") return joined(values, has_arguments ? take_until(format, ':') : ",");
  if (kind == "regex") return alternatives(values, as_regex);
  if (kind == "doublequote") return joined(values, ",", in_double_quotes);
  if (kind == "singlequote") return joined(values, ",", in_single_quotes);
  if (kind == "sqlstring") return joined(values, ",", as_sql);
  if (kind == "json") return is_list ? '[' + joined(values, ",", as_json) + ']' : values[0];
  if (kind == "distributed") return joined(values, fmt::format(",{}=", name));
  if (kind == "html") return joined(values, ", ", as_html);
  if (kind == "lucene")
    return is_list ? "(\"" + joined(values, "\" OR \"", as_lucene) + "\")" : as_lucene(values[0]);
  if (kind == "percentencode") return urls::encode(braced, urls::unreserved_chars);
  if (kind == "uriencode") return urls::encode(braced, kUriSyntax);
  if (kind == "queryparam") return as_parameters(values, fmt::format("var-{}", name), "");
  if (kind == "customqueryparam") {
    const std::string_view own_name = take_until(format, ':');
    return as_parameters(values, own_name.empty() ? name : own_name, take_until(format, ':'));
  }
  if (kind == "date") return as_date(values[0], format);
  return values.size() > 1 ? braced : values[0];
}

}  // namespace sketchcar
