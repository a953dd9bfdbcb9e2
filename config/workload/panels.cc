#include "config/workload/panels.h"

#include <algorithm>

#include "config/values.h"

namespace sketchcar {
namespace {

DataSource source_in(const Field& field) {
  if (field.is_text()) return {.name = field.text()};
  return {field["type"].text(), field["uid"].otherwise(field["name"]).text()};
}

std::string title_of(const Field& panel) {
  const std::string title = panel["title"].text();
  return title.empty() ? std::string(without_blanks("untitled " + panel["id"].text())) : title;
}

std::string library_name(const Field& panel) {
  return panel["libraryPanel"]["name"].otherwise(panel["libraryPanel"]["uid"]).text();
}

// Grafana runs a hidden query whose result an expression uses.
void reveal_operands(std::vector<PanelTarget>& targets, const std::vector<std::string>& ids) {
  for (const PanelTarget& user : targets) {
    const std::string expression = user.query["expression"].text();
    for (std::size_t i = 0; i < targets.size() && !expression.empty(); ++i) {
      const auto holds = [&](const std::string& text) { return expression.find(text) != std::string::npos; };
      if (expression == ids[i] || holds("$" + ids[i]) || holds("${" + ids[i] + "}"))
        targets[i].is_hidden = false;
    }
  }
}

Panel classic_panel(const Field& model, int line) {
  Panel panel{.title = title_of(model), .line = line, .options = model};
  const DataSource shared = source_in(model["datasource"]);
  std::vector<std::string> ids;
  for (const Field& target : model["targets"].children()) {
    const bool has_own = target["datasource"] || equals_ignoring_case(shared.name, "-- Mixed --");
    DataSource source = has_own ? source_in(target["datasource"]) : shared;
    if (source.type.empty() && source.name == shared.name) source.type = shared.type;
    panel.targets.push_back({target, std::move(source), target["hide"].is_true()});
    ids.push_back(target["refId"].text());
  }
  reveal_operands(panel.targets, ids);
  return panel;
}

Panel v2_panel(const Field& spec) {
  const Field data = spec["data"]["spec"];
  Panel panel{.title = title_of(spec),
              .line = spec.line(),
              .options = data["queryOptions"],
              .missing_library_panel = library_name(spec)};
  std::vector<std::string> ids;
  for (const Field& entry : data["queries"].children()) {
    const Field query = entry["spec"]["query"];
    DataSource source = source_in(query["datasource"].otherwise(entry["spec"]["datasource"]));
    if (!query["kind"].says("DataQuery")) source.type = query["kind"].text();
    if (query["group"]) source.type = query["group"].text();
    panel.targets.push_back({query["spec"], std::move(source), entry["spec"]["hidden"].is_true()});
    ids.push_back(entry["spec"]["refId"].text());
  }
  reveal_operands(panel.targets, ids);
  return panel;
}

Field library_model(const Field& panel, const Field& dashboard) {
  const Field link = panel["libraryPanel"];
  for (const Field& element : dashboard["__elements"].children()) {
    if (link && element["uid"].text() == link["uid"].text()) return element["model"];
  }
  return link["model"];
}

void gather(const Field& node, const Field& dashboard, std::vector<Panel>& panels) {
  const Field model = library_model(node, dashboard).otherwise(node);
  // Grafana's migrations leave an empty target on rows and text panels.
  const bool never_asks = model["type"].says("row") || model["type"].says("text");
  if (!never_asks && !model["targets"].children().empty()) {
    panels.push_back(classic_panel(model, node.line()));
  } else if (!never_asks && model["libraryPanel"]) {
    panels.push_back(
        {.title = title_of(node), .line = node.line(), .missing_library_panel = library_name(node)});
  }
  for (const std::string_view key : {"rows", "panels"}) {
    for (const Field& child : node[key].children()) gather(child, dashboard, panels);
  }
}

}  // namespace

bool is_dashboard(const Field& document) {
  return document["panels"].is_list() || document["rows"].is_list() || document["elements"].is_map() ||
         document["schemaVersion"] || (document["targets"].is_list() && document["type"]);
}

std::vector<Panel> panels_of(const Field& dashboard) {
  std::vector<Panel> panels;
  gather(dashboard, dashboard, panels);
  for (const Field& element : dashboard["elements"].children()) {
    Panel panel = v2_panel(element["spec"]);
    if (!panel.targets.empty() || !panel.missing_library_panel.empty()) panels.push_back(std::move(panel));
  }
  return panels;
}

}  // namespace sketchcar
