#include "config/text_file.h"
#include "config/values.h"
#include "config/workload/collector.h"

namespace sketchcar {
namespace {

constexpr Millis kDefaultInterval = kMinute;

Result<Millis> interval_of(const Field& group, std::string_view file_name) {
  const Field field = group["interval"];
  if (field.text().empty()) return kDefaultInterval;
  const Result<Millis> interval = as_duration(field.text());
  if (!interval.ok()) return error_at(file_name, field.line(), "interval: " + interval.error().message);
  return *interval > 0 ? *interval : kDefaultInterval;
}

Status read_rule(const Field& rule, const Field& group, std::string_view file_name,
                 QueryCollector& collector) {
  ASSIGN_OR_RETURN(const Millis interval, interval_of(group, file_name));
  const bool is_alert = rule["record"].text().empty();
  InventoryItem item{.kind = is_alert ? "alert" : "record",
                     .group = group["name"].text(),
                     .title = (is_alert ? rule["alert"].otherwise(rule["title"]) : rule["record"]).text(),
                     .origin = fmt::format("{}:{}", file_name, rule.line())};
  const Field expr = rule["expr"];
  if (rule["data"].is_list()) {
    item.skipped.emplace_back("it is one of Grafana's own alert rules, which are not read");
  } else if (expr.text().empty()) {
    return error_at(file_name, rule.line(),
                    "this rule needs a query under `expr`; put one that starts with { in single quotes");
  } else if (group["type"] && !group["type"].says("prometheus")) {
    item.skipped.push_back("its group is of type " + group["type"].text());
  } else {
    QuerySettings query{.expr = expr.text(),
                        .options = collector.source.options,
                        .origin = fmt::format("{}:{}", file_name, expr.line()),
                        .runs_per_minute = static_cast<double>(kMinute) / static_cast<double>(interval)};
    query.options.step = interval;
    if (is_alert && !collector.source.overrides_target)
      query.options.target.relative = query.options.target.rank = 0;
    collector.add(std::move(query), item);
  }
  collector.add(std::move(item));
  return {};
}

}  // namespace

Status read_rules(const Field& file, std::string_view file_name, QueryCollector& collector) {
  const Field groups = file["groups"];
  if (groups && !groups.is_list()) {
    return error_at(file_name, groups.line(), "groups: expected a list; start each group with \"- name:\"");
  }
  const auto origin_of = [file_name](const Field& field) {
    return fmt::format("{}:{}", file_name, field.line());
  };
  if (groups.children().empty()) collector.note(origin_of(groups), "there is no group of rules");
  for (const Field& group : groups.children()) {
    const Field rules = group["rules"];
    if (rules && !rules.is_list()) {
      return error_at(file_name, group.line(), "this group needs a list under `rules`");
    }
    if (group && rules.children().empty())
      collector.note(origin_of(group), fmt::format("the group {:?} has no `rules`", group["name"].text()));
    for (const Field& rule : rules.children()) {
      if (rule) RETURN_IF_ERROR(read_rule(rule, group, file_name, collector));
    }
  }
  return {};
}

}  // namespace sketchcar
