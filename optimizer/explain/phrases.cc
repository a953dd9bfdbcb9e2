#include "optimizer/explain/explanation.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

std::string describe_count(const Cardinality& count, std::string_view unit) {
  return fmt::format("{:.0f} {}{}", count.count, unit, count.is_known ? "" : " (assumed)");
}

}  // namespace

std::vector<std::pair<std::string_view, double>> parameters_of(const SketchParams& params) {
  std::vector<std::pair<std::string_view, double>> used{
      {"alpha", params.alpha}, {"k", params.k},         {"precision", params.precision},
      {"width", params.width}, {"depth", params.depth}, {"heavy_keys", params.heavy_keys}};
  std::erase_if(used, [](const auto& parameter) { return parameter.second == 0; });
  return used;
}

std::string describe(const SketchParams& params) {
  std::string text(name_of(params.family));
  for (const auto& [name, value] : parameters_of(params)) text += fmt::format(" {}={:.7g}", name, value);
  return text;
}

std::string describe(const ValueGuarantee& guarantee) {
  if (guarantee.is_exact()) return "exact";
  const auto number = [](const Bound& bound) {
    const std::optional<double> value = bound.evaluate();
    return value ? fmt::format("{:.3g}", *value) : "unknown";
  };
  std::string text;
  for (const auto& [metric, bound] : guarantee.bounds) {
    text += metric == ErrorMetric::kTopkMembership
                ? "members certified, "
                : fmt::format("{} error {}, ", name_of(metric), number(bound));
  }
  return text + "delta " + number(guarantee.delta);
}

std::string describe(const ExplainedMetric& metric) {
  if (!metric.why_forwarded.empty()) return "forwarded";
  std::string text = describe_count(metric.series, "series");
  if (const std::optional<PanePlan>& panes = metric.plan.panes) {
    text += ", panes of";
    for (const Millis length : panes->lengths) text += " " + format_duration(length);
    if (panes->sketch_alpha > 0) text += fmt::format(" with ddsketch alpha={:.4g}", panes->sketch_alpha);
    text += fmt::format(" for {}, {} on disk", format_duration(metric.plan.history),
                        describe_bytes(metric.disk_bytes));
  }
  return text;
}

std::string describe(const ExplainedTable& table) {
  return fmt::format("{}, {}, every {} for {}, {}", describe(table.plan.sketch),
                     describe_count(table.rows, "rows"), format_duration(table.plan.step),
                     format_duration(table.plan.history), describe_bytes(table.bytes));
}

std::string describe_bytes(double bytes) {
  return bytes < kMebibyte ? fmt::format("{:.0f} KiB", bytes / 1024)
                           : fmt::format("{:.1f} MiB", bytes / kMebibyte);
}

}  // namespace sketchcar
