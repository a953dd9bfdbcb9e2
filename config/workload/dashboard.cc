#include <algorithm>

#include "config/values.h"
#include "config/workload/collector.h"
#include "config/workload/expansion.h"
#include "config/workload/grafana_time.h"
#include "config/workload/panels.h"

namespace sketchcar {
namespace {

/// A dashboard that does not refresh itself is taken to be opened this often.
constexpr Millis kAssumedRefresh = 10 * kMinute;
constexpr std::size_t kLargestCount = 1'000'000;

Millis count_or(const Field& field, Millis otherwise) {
  const Result<std::size_t> count = as_count(field.text());
  return count.ok() ? static_cast<Millis>(std::min(*count, kLargestCount)) : otherwise;
}

bool mentions(std::string_view text, std::string_view word) {
  return lower_case(text).find(word) != std::string::npos;
}

class DashboardReader {
 public:
  DashboardReader(const Field& dashboard, std::string_view file_name, QueryCollector& collector)
      : title_(dashboard["title"].text()),
        file_name_(file_name),
        collector_(collector),
        variables_(read_variables(dashboard)) {
    for (const auto& [name, value] : collector.source.variables) {
      variables_[name].selected = value.empty() ? std::vector<std::string>() : std::vector{value};
    }
    const Field time = dashboard["timeSettings"].otherwise(dashboard["time"]);
    const Millis from = parse_time_ago(time["from"].text()).value_or(0);
    const Millis to = parse_time_ago(time["to"].text().substr(0, time["to"].text().find('/'))).value_or(0);
    if (from > to) range_ = from - to;
    delay_ = std::max<Millis>(0, to);
    refresh_ = duration_in(time["autoRefresh"].otherwise(dashboard["refresh"])).value_or(kAssumedRefresh);
  }

  void read(const Panel& panel) {
    InventoryItem item{
        .kind = "panel", .group = title_, .title = panel.title, .origin = origin_at(panel.line)};
    item.reach = range_of(panel) + delay_ + duration_in(panel.options["timeShift"]).value_or(0);
    if (!panel.missing_library_panel.empty()) {
      item.unplanned.push_back(fmt::format(
          "the library panel {:?} is not in this file; export the dashboard for sharing externally",
          panel.missing_library_panel));
    }
    for (const PanelTarget& target : panel.targets) {
      if (const std::optional<std::string> reason = why_skipped(target)) {
        item.skipped.push_back(*reason);
      } else {
        read_target(panel, target.query, item);
      }
    }
    collector_.inventory.items.push_back(std::move(item));
  }

 private:
  std::string origin_at(int line) const { return fmt::format("{}:{}", file_name_, line); }
  std::string text_in(const Field& field) const { return with_selected_values(field.text(), variables_); }
  std::optional<Millis> duration_in(const Field& field) const {
    return parse_grafana_duration(text_in(field));
  }

  Millis range_of(const Panel& panel) const {
    const Field own = panel.options["timeFrom"];
    const Millis range = duration_in(own).value_or(parse_time_ago(text_in(own)).value_or(0));
    return range > 0 ? range : range_;
  }

  std::optional<std::string> why_skipped(const PanelTarget& target) const {
    const std::optional<Reference> reference = reference_at(target.source.name);
    const auto variable = reference ? variables_.find(reference->name) : variables_.end();
    std::string type = with_selected_values(target.source.type, variables_);
    if (variable != variables_.end() && !variable->second.plugin.empty()) type = variable->second.plugin;
    const std::vector<std::string>& ours = collector_.source.datasources;
    const std::string& name = target.source.name;
    const bool is_ours = std::any_of(ours.begin(), ours.end(), [&name](const std::string& own) {
      return equals_ignoring_case(own, name);
    });
    // Old dashboards give only a name, and Loki's queries are under `expr` too.
    if (type.empty() && !is_ours && mentions(name, "loki")) type = "loki";
    if (!type.empty() && !mentions(type, "prometheus") && !reference_at(type) && !is_ours) {
      return "its data source is of type " + type;
    }
    if (!ours.empty() && !is_ours && !reference && !name.empty()) {
      return fmt::format("its data source {:?} is not among `datasources`", name);
    }
    if (target.query["expr"].text().empty()) return "it has no PromQL";
    if (target.is_hidden) return "its query is hidden";
    return std::nullopt;
  }

  PanelClock clock_of(const Panel& panel, const Field& query) const {
    PanelClock clock{.range = range_of(panel), .scrape_interval = collector_.source.scrape_interval};
    clock.points = count_or(panel.options["maxDataPoints"], clock.points);
    clock.factor = count_or(query["intervalFactor"], 1);
    const Field min_step = query["interval"].text().empty() ? panel.options["interval"] : query["interval"];
    clock.min_step = duration_in(min_step);
    clock.steps_by_rate_interval = mentions(text_in(min_step), "__rate_interval");
    return clock;
  }

  void read_target(const Panel& panel, const Field& target, InventoryItem& item) {
    const PanelClock clock = clock_of(panel, target);
    clock.define_built_ins(variables_);
    const Result<std::vector<std::string>> exprs = expand_variables(target["expr"].text(), variables_);
    std::erase_if(variables_, [](const auto& variable) { return variable.first.starts_with("__"); });
    if (!exprs.ok()) {
      item.unplanned.push_back(exprs.error().message);
      return;
    }
    const double runs = static_cast<double>(kMinute) / static_cast<double>(refresh_);
    QuerySettings query{.options = collector_.source.options,
                        .origin = origin_at(target["expr"].line()),
                        .runs_per_minute = runs / static_cast<double>(exprs->size()),
                        .is_instant = target["instant"].is_true() && !target["range"].is_true()};
    query.options.step = clock.step();
    for (const std::string& expr : *exprs) {
      query.expr = expr;
      collector_.add(query, item);
    }
  }

  std::string title_;
  std::string_view file_name_;
  QueryCollector& collector_;
  Variables variables_;
  Millis range_ = PanelClock().range;
  Millis delay_ = 0;
  Millis refresh_ = 0;
};

}  // namespace

void read_dashboard(const Field& dashboard, std::string_view file_name, QueryCollector& collector) {
  DashboardReader reader(dashboard, file_name, collector);
  const std::vector<Panel> panels = panels_of(dashboard);
  if (panels.empty()) collector.inventory.notes.push_back(fmt::format("{}: no panel has a query", file_name));
  for (const Panel& panel : panels) reader.read(panel);
}

}  // namespace sketchcar
