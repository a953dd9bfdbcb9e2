#include "sidecar/support/exposition.h"

#include <fmt/core.h>

#include <array>

#include "promql/model/number_text.h"
#include "promql/model/utf8.h"

namespace sketchcar {
namespace {

// One invalid byte would fail the whole scrape.
std::string escaped(std::string_view text, bool is_quoted) {
  const bool is_valid = is_valid_utf8(text);
  std::string result;
  for (const char c : text) {
    if (c == '\\' || c == '\n' || (c == '"' && is_quoted)) result += '\\';
    if (!is_valid && static_cast<unsigned char>(c) > 0x7F) {
      result += '?';
    } else {
      result += c == '\n' ? 'n' : c;
    }
  }
  return result;
}

}  // namespace

ExposedMetric::ExposedMetric(std::string_view name, std::string_view type, std::string_view help)
    : name_(name), text_(fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, escaped(help, false), type)) {}

void ExposedMetric::add(const Labels& labels, double value) {
  std::string pairs;
  for (const Label label : labels) {
    pairs += fmt::format("{}{}=\"{}\"", pairs.empty() ? '{' : ',', label.name, escaped(label.value, true));
  }
  std::array<char, kSampleValueScratch> digits{};
  const std::string_view number(digits.data(), write_sample_value(digits.data(), value));
  text_ += fmt::format("{}{}{} {}\n", name_, pairs, pairs.empty() ? "" : "}", number);
}

}  // namespace sketchcar
