#include <algorithm>
#include <set>

#include "config/values.h"
#include "config/workload/collector.h"
#include "config/workload/date_math.h"
#include "config/workload/expansion.h"
#include "config/workload/grafana_time.h"
#include "config/workload/panels.h"
#include "config/workload/references.h"
#include "config/workload/scopes.h"

namespace sketchcar {
namespace {

/// A dashboard that does not refresh itself is taken to be opened this often.
constexpr Millis kAssumedRefresh = 10 * kMinute;

bool mentions(std::string_view text, std::string_view word) {
  return lower_case(text).find(word) != std::string::npos;
}

void add_once(const std::string& text, std::vector<std::string>& texts) {
  if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
}

std::optional<std::string> why_skipped(const PanelTarget& target, const Variables& variables,
                                       const std::vector<std::string>& ours) {
  const std::string& name = target.source.name;
  const std::optional<Reference> reference = reference_at(name);
  const auto variable = reference ? variables.find(reference->name) : variables.end();
  std::string type = with_selected_values(target.source.type, variables);
  if (variable != variables.end() && !variable->second.plugin.empty()) type = variable->second.plugin;
  const bool is_ours =
      std::ranges::any_of(ours, [&name](const std::string& own) { return equals_ignoring_case(own, name); });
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

class DashboardReader {
 public:
  DashboardReader(const Field& dashboard, std::string_view file_name, QueryCollector& collector)
      : title_(dashboard["title"].text()), file_name_(file_name), collector_(collector) {
    const Field time = dashboard["timeSettings"].otherwise(dashboard["time"]);
    if (time["from"])
      set_range(time["from"].text(), time["to"] ? time["to"].text() : "now", time.line(), range_);
    const std::string zone = time["timezone"].otherwise(dashboard["timezone"]).text();
    for (const char* name : {"__dashboard", "__dashboard.name", "__dashboard.title"}) define(name, title_);
    define("__dashboard.uid", dashboard["uid"].text());
    define("__timezone", zone == "browser" ? "" : zone);
    add_variables(dashboard, span_of(range_), variables_);
    const Field refresh = time["autoRefresh"].otherwise(dashboard["refresh"]);
    if (!refresh.says("false") && !refresh.says("auto"))
      refresh_ = interval_in(refresh, variables_).value_or(refresh_);
    note_other_queries(dashboard);
  }

  void read(const Panel& panel) {
    InventoryItem item{
        .kind = "panel", .group = title_, .title = panel.title, .origin = origin_at(panel.line)};
    if (!panel.missing_library_panel.empty()) {
      item.unplanned.push_back(fmt::format(
          "the library panel {:?} is not in this file; export the dashboard for sharing externally",
          panel.missing_library_panel));
    }
    for (const Field& scope : panel.scopes) note_other_queries(scope);
    const PanelCopies copies =
        copies_of(panel.scopes, span_of(range_), variables_, collector_.source.variables);
    for (const PanelTarget& target : panel.targets) {
      std::set<std::pair<std::string, Millis>> seen;
      for (const Variables& variables : copies.variables) read_target(panel, target, variables, seen, item);
      if (copies.is_cut_short && seen.size() >= kMostChoices)
        note(panel.line,
             fmt::format("only the first {} copies of {:?} are planned", kMostChoices, panel.title));
    }
    collector_.add(std::move(item));
  }

 private:
  struct WrittenRange {
    std::string from = "now-6h";
    std::string to = "now";
  };

  Millis now() const { return collector_.source.now; }
  Millis span_of(const WrittenRange& range) const { return longest_span(range.from, range.to, now()); }
  std::string origin_at(int line) const { return fmt::format("{}:{}", file_name_, line); }

  void note(int line, const std::string& text) {
    if (noted_.emplace(line, text).second) collector_.note(origin_at(line), text);
  }

  void note_unread(const Field& field) {
    note(field.line(),
         fmt::format("the {} {:?} is not understood, and is left out", field.key(), field.text()));
  }

  void define(const std::string& name, const std::string& value) {
    if (!value.empty()) variables_[name] = {.selected = {value}, .is_constant = true};
  }

  void set_range(const std::string& from, const std::string& to, int line, WrittenRange& range) {
    if (parse_grafana_range(from, to, now()) && span_of({from, to}) >= kSecond) {
      range = {from, to};
    } else {
      note(line, fmt::format("{:?} to {:?} is not a time range, so {} to {} is planned", from, to, range.from,
                             range.to));
    }
  }

  void note_other_queries(const Field& scope) {
    for (const auto& [spec, type] : variable_specs_of(scope)) {
      if (!is_known_type(type))
        note(spec.line(), fmt::format("${} is of the unknown type {:?}, so only its saved values are read",
                                      spec["name"].text(), type));
      const Field query = spec["query"]["spec"].otherwise(spec["query"]);
      const Field text = query["query"].otherwise(query["__legacyStringValue"]).otherwise(query);
      if (text.text().starts_with("query_result"))
        note(spec.line(), fmt::format("the query of the variable ${} is not planned", spec["name"].text()));
      if (!spec["filters"].children().empty() || !spec["baseFilters"].children().empty())
        note(spec.line(),
             fmt::format("the queries are planned without the filters of ${}", spec["name"].text()));
    }
    for (const Field& entry : scope["annotations"]["list"].otherwise(scope["annotations"]).children()) {
      const Field spec = entry["spec"].otherwise(entry);
      if (spec["expr"] || spec["target"]["expr"] || spec["query"]["spec"]["expr"] ||
          spec["legacyOptions"]["expr"])
        note(entry.line(),
             fmt::format("the query of the annotation {:?} is not planned", spec["name"].text()));
    }
  }

  // A panel's relative time has no effect under a range that starts at a date.
  void set_times(const Panel& panel, const Variables& variables, PanelClock& clock) {
    WrittenRange range = range_;
    const Field own = panel.options["timeFrom"];
    if (const std::string text = with_selected_values(own.text(), variables);
        !text.empty() && mentions(range_.from + range_.to, "now")) {
      const bool is_ahead = text.starts_with('+');
      const std::string from = mentions(text, "now") ? text : "now-" + text;
      set_range(is_ahead ? "now" : from, is_ahead ? "now" + text : "now", own.line(), range);
    }
    clock.range = span_of(range);
    clock.times = parse_grafana_range(range.from, range.to, now()).value_or(TimeRange{now(), now()});
    const Field shift = panel.options["timeShift"];
    if (shift.text().empty()) return;
    const std::string terms = "-" + with_selected_values(shift.text(), variables);
    const std::optional<Millis> first = apply_date_math(clock.times.first, terms, RangeEnd::kFrom);
    const std::optional<Millis> last = apply_date_math(clock.times.last, terms, RangeEnd::kTo);
    if (!first || !last) return note_unread(shift);
    clock.times = {*first, *last};
    if (terms.find('/') != std::string::npos) clock.range = std::max(clock.range, *last - *first);
  }

  // One that names a built-in variable is derived from the step, and so sets no limit.
  std::optional<Millis> interval_in(const Field& field, const Variables& variables) {
    const std::string text = with_selected_values(field.text(), variables);
    const std::optional<Millis> interval = parse_grafana_duration(text);
    if (!interval && !text.empty() && !mentions(text, "__")) note_unread(field);
    return interval;
  }

  Millis count_in(const Field& field, Millis otherwise) {
    if (field.count_or(0) == 0 && !field.text().empty() && !field.says("0")) note_unread(field);
    return field.count_or(otherwise);
  }

  PanelClock clock_of(const Panel& panel, const Field& query, const Variables& variables) {
    PanelClock clock{.scrape_interval = collector_.source.scrape_interval};
    set_times(panel, variables, clock);
    clock.points = count_in(panel.options["maxDataPoints"], clock.points);
    clock.factor = count_in(query["intervalFactor"], 1);
    clock.min_interval = interval_in(panel.options["interval"], variables);
    clock.min_step = interval_in(query["interval"], variables);
    const Field step = query["interval"].text().empty() ? panel.options["interval"] : query["interval"];
    clock.steps_by_rate_interval = mentions(with_selected_values(step.text(), variables), "__rate_interval");
    return clock;
  }

  /// `seen` holds the queries and steps that other copies of the panel have given.
  void read_target(const Panel& panel, const PanelTarget& target, Variables variables,
                   std::set<std::pair<std::string, Millis>>& seen, InventoryItem& item) {
    if (const auto reason = why_skipped(target, variables, collector_.source.datasources))
      return add_once(*reason, item.skipped);
    const PanelClock clock = clock_of(panel, target.query, variables);
    item.reach =
        std::max({item.reach, now() - clock.times.first, now() - clock.times.last + clock.range - kSecond});
    clock.define_built_ins(variables);
    const Field expr = target.query["expr"];
    const Result<Expansion> expansion = expand_variables(expr.text(), variables);
    if (!expansion.ok()) return add_once(expansion.error().message, item.unplanned);
    for (const std::string& text : expansion->notes) note(expr.line(), text);
    const double runs = static_cast<double>(kMinute) / static_cast<double>(refresh_);
    QuerySettings query{.options = collector_.source.options,
                        .origin = origin_at(expr.line()),
                        .runs_per_minute = runs / static_cast<double>(expansion->queries.size()),
                        .is_instant = target.query["instant"].is_true() && !target.query["range"].is_true()};
    query.options.step = clock.step();
    for (const std::string& text : expansion->queries) {
      query.expr = text;
      if (seen.emplace(text, clock.step()).second) collector_.add(query, item);
    }
  }

  std::string title_;
  std::string_view file_name_;
  QueryCollector& collector_;
  Variables variables_;
  WrittenRange range_;
  Millis refresh_ = kAssumedRefresh;
  std::set<std::pair<int, std::string>> noted_;
};

}  // namespace

void read_dashboard(const Field& dashboard, std::string_view file_name, QueryCollector& collector) {
  DashboardReader reader(dashboard, file_name, collector);
  const PanelSearch found = panels_of(dashboard);
  for (const auto& [line, text] : found.notes) collector.note(fmt::format("{}:{}", file_name, line), text);
  if (found.panels.empty())
    collector.note(fmt::format("{}:{}", file_name, dashboard.line()), "no panel has a query");
  for (const Panel& panel : found.panels) reader.read(panel);
}

}  // namespace sketchcar
