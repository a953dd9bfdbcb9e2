#pragma once

#include <string>
#include <string_view>

#include "promql/model/labels.h"

namespace sketchcar {

constexpr const char* kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

/// One metric in Prometheus's text format. Unlike the metrics library, it writes values without loss.
class ExposedMetric {
 public:
  ExposedMetric(std::string_view name, std::string_view type, std::string_view help);

  /// Requires label names of letters, digits and underscores.
  void add(const Labels& labels, double value);
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace sketchcar
