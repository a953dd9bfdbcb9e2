#include "config/sections/sections.h"
#include "config/workload/files.h"
#include "config/workload/source.h"

namespace sketchcar {
namespace {

// From a half up, the writer has surely given the accuracy wanted and not the error allowed.
Result<double> as_error(std::string_view text, std::string_view measure) {
  ASSIGN_OR_RETURN(const double share, as_fraction(text));
  if (share < 0.5) return share;
  return invalid_config("{} is too large: this is the error allowed, so 99% {} is written 0.01", text,
                        measure);
}

Result<double> as_rank_error(std::string_view text) { return as_error(text, "accuracy"); }
Result<double> as_miss_chance(std::string_view text) { return as_error(text, "confidence"); }

Result<double> as_relative_error(std::string_view text) {
  if (equals_ignoring_case(text, "exact")) return 0.0;
  if (!text.empty() && is_letter(text[0]))
    return invalid_config("{:?} is not 0.01, 1%, exact or the like", text);
  ASSIGN_OR_RETURN(const double share, as_error(text, "accuracy"));
  if (share > 0) return share;
  if (text.ends_with('%'))
    return invalid_config("{} is ambiguous; write exact for no error, or 0 for no target", text);
  return AccuracyTarget::kUnconstrained;
}

Result<std::optional<Family>> as_family(std::string_view text) {
  if (equals_ignoring_case(text, "auto")) return std::optional<Family>();
  std::string listed = "auto";
  for (std::size_t i = 0; i < kFamilyNames.size(); ++i) {
    if (equals_ignoring_case(text, kFamilyNames[i])) return std::optional(static_cast<Family>(i));
    listed.append(", ").append(kFamilyNames[i]);
  }
  return invalid_config("{:?} is not one of {}", text, listed);
}

Result<double> as_group_count(std::string_view text) {
  ASSIGN_OR_RETURN(const std::size_t count, as_count(text));
  return static_cast<double>(count);
}

Result<double> as_norm(std::string_view text) {
  ASSIGN_OR_RETURN(const double norm, as_number(text));
  if (norm <= 0) return invalid_config("{} must be above 0; leave out a statistic that is not known", text);
  return norm;
}

Result<double> as_rate(std::string_view text) {
  ASSIGN_OR_RETURN(const double rate, as_number(text));
  if (rate <= 0) return invalid_config("{} must be above 0; once in ten minutes is 0.1", text);
  return rate;
}

Result<std::string> as_metric_name(std::string_view text) {
  const auto is_allowed = [](char c) { return is_word_character(c) || c == ':'; };
  if (text.empty() || is_digit(text[0]) || !std::all_of(text.begin(), text.end(), is_allowed)) {
    return invalid_config("{:?} is not a metric name; use letters, digits, _ and :, and no digit first",
                          text);
  }
  if (text.starts_with("sketchcar_") || text.starts_with("__") || text.starts_with("scrape_") ||
      text == "up") {
    return invalid_config("{} is reserved; avoid up, and names that start with __, scrape_ or sketchcar_",
                          text);
  }
  return std::string(text);
}

void refuse_repeated_name(const Section& section, const std::string& name,
                          const std::vector<QuerySettings>& earlier) {
  for (const QuerySettings& other : earlier) {
    if (name.empty() || other.name != name) continue;
    section.refuse("name", fmt::format("{} is taken by the query at {}; rename one", name, other.origin));
  }
}

void read_hints(const Section& section, Hints& hints) {
  section.read("groups", hints.groups, as_group_count);
  section.read("l1", hints.l1, as_norm);
  section.read("l2", hints.l2, as_norm);
  section.read("smallest", hints.smallest, as_number);
  if (hints.smallest && hints.l1 && *hints.smallest > *hints.l1) {
    section.refuse("smallest", "is above l1, which is the sum over all groups; correct one of the two");
  }
}

void read_target(const Section& section, AccuracyTarget& target) {
  const bool is_exact =
      section.read("accuracy_sla", target.relative, as_relative_error) && target.relative == 0;
  if (is_exact) target.rank = 0;  // Whatever the defaults allow.
  section.read("rank_sla", target.rank, as_rank_error);
  section.read("delta", target.delta, as_miss_chance);
  if (is_exact && target.rank > 0)
    section.refuse("rank_sla", "contradicts accuracy_sla: exact; remove one of the two");
}

void read_options(const Section& section, QueryOptions& options) {
  read_target(section, options.target);
  section.read("step", options.step, as_positive_duration);
  section.read("window", options.window, as_duration_or_auto);
  section.read("family", options.family, as_family);
}

QuerySettings read_query(const Section& section, const QueryOptions& defaults) {
  QuerySettings query{.options = defaults, .origin = section.origin()};
  if (const std::optional<std::string_view> expr = section.text("expr")) {
    if (without_blanks(*expr).empty()) section.refuse("expr", "is empty; write a query or remove the item");
    query.expr = *expr;
  }
  section.read("name", query.name, as_metric_name);
  section.read("runs_per_minute", query.runs_per_minute, as_rate);
  read_options(section, query.options);
  read_hints(section.section("hints"), query.hints);
  section.require("expr", "sum(rate(http_requests_total[5m]))");
  return query;
}

void read_source_entry(const Section& section, Settings& settings) {
  const std::string origin = section.origin();
  WorkloadSource source{.base = folder_of(origin.substr(0, origin.rfind(':'))),
                        .options = settings.defaults,
                        .overrides_step = section.has("step"),
                        .overrides_target = section.has("accuracy_sla") || section.has("rank_sla")};
  const bool has_path = section.read("path", source.path, as_path);
  read_options(section, source.options);
  section.read("scrape_interval", source.scrape_interval, as_positive_duration);
  source.variables = section.text_map("variables").value_or(source.variables);
  for (const Section& datasource : section.list("datasources", "name")) {
    source.datasources.emplace_back(datasource.text("name").value_or(""));
  }
  section.require("path", "dashboards/");
  if (has_path) read_source(source, settings);
}

}  // namespace

void read_query_settings(const Section& root, Settings& settings) {
  const Section defaults = root.section("defaults");
  read_options(defaults, settings.defaults);
  defaults.read("prometheus_version", settings.prometheus_version, PrometheusVersion::parse);
  for (const Section& query : root.list("queries", "expr")) {
    QuerySettings read = read_query(query, settings.defaults);
    refuse_repeated_name(query, read.name, settings.queries);
    settings.queries.push_back(std::move(read));
  }
  for (const std::string_view key : {"dashboards", "rules"}) {
    for (const Section& source : root.list(key, "path")) read_source_entry(source, settings);
  }
}

}  // namespace sketchcar
