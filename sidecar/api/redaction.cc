#include "sidecar/api/redaction.h"

#include <algorithm>

#include "promql/model/splitting.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

constexpr std::string_view kOpenFields[] = {"memory_bytes", "planning", "series",   "settled", "storage",
                                            "stream_time",  "tables",   "upstream", "version", "watermark"};
/// Their values come from fixed lists, and so hold no comma or brace.
constexpr std::string_view kOpenLabels[] = {"cause",  "code",   "form",   "le",
                                            "reason", "result", "source", "version"};

bool is_open(std::string_view line) {
  if (line.starts_with('#')) return true;
  take_until(line, '{');
  for (std::string_view labels = take_until(line, '}'); !labels.empty();) {
    std::string_view label = take_until(labels, ',');
    if (std::ranges::count(kOpenLabels, take_until(label, '=')) == 0) return false;
  }
  return true;
}

}  // namespace

std::string redact_status(std::string_view json, const Error& reason) {
  Json report = Json::parse(json);
  for (const auto& field : report.items()) {
    if (std::ranges::count(kOpenFields, field.key()) == 0)
      field.value() = field.value().is_array() ? Json::array() : Json();
  }
  report["withheld"] = reason.message;
  return dump(report);
}

std::string redact_metrics(std::string_view page) {
  std::string kept;
  while (!page.empty()) {
    if (const std::string_view line = take_until(page, '\n'); is_open(line)) kept.append(line) += '\n';
  }
  return kept;
}

}  // namespace sketchcar
