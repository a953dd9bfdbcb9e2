#include "config/workload/panels.h"

#include <algorithm>
#include <map>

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

using Scopes = std::vector<Field>;

Scopes within(Scopes scopes, const Field& inner) {
  scopes.push_back(inner);
  return scopes;
}

void note_unless_list(const Field& field, PanelSearch& found) {
  if (field.is_text())
    found.notes.emplace_back(field.line(), fmt::format("`{}` is skipped: it is not a list", field.key()));
}

void gather(const Field& node, const Field& dashboard, const Scopes& scopes, PanelSearch& found) {
  const Field model = library_model(node, dashboard).otherwise(node);
  // Grafana's migrations leave an empty target on rows and text panels.
  const bool never_asks = model["type"].says("row") || model["type"].says("text");
  note_unless_list(model["targets"], found);
  if (!never_asks && !model["targets"].children().empty()) {
    found.panels.push_back(classic_panel(model, node.line()));
    found.panels.back().scopes = node["libraryPanel"] && !node["repeat"] ? within(scopes, model) : scopes;
  } else if (!never_asks && model["libraryPanel"]) {
    found.panels.push_back(
        {.title = title_of(node), .line = node.line(), .missing_library_panel = library_name(node)});
  } else if (std::ranges::any_of(model["targets"].children(),
                                 [](const Field& each) { return !each["expr"].text().empty(); })) {
    found.notes.emplace_back(
        node.line(), fmt::format("the queries of {:?} are skipped: a {} panel sends none", title_of(node),
                                 model["type"].text()));
  }
  for (const std::string_view key : {"rows", "panels"}) {
    note_unless_list(node[key], found);
    Scopes row = scopes;  // An open row holds the panels that follow it.
    for (const Field& child : node[key].children()) {
      const bool is_row = child["type"].says("row");
      if (is_row) row = within(scopes, child);
      if (child.is_text()) found.notes.emplace_back(child.line(), "this item is skipped: it is not a panel");
      gather(child, dashboard, is_row ? row : within(row, child), found);
    }
  }
}

/// Finds each place of each element, by its name.
void place_elements(const Field& node, const Scopes& outer, std::multimap<std::string, Scopes>& places) {
  const Field spec = node["spec"];
  if (!spec) return;
  const Scopes scopes = within(outer, spec);
  if (spec["element"]) places.emplace(spec["element"]["name"].text(), scopes);
  place_elements(spec["layout"], scopes, places);
  for (const std::string_view key : {"rows", "tabs", "items", "elements"}) {
    for (const Field& child : spec[key].children()) place_elements(child, scopes, places);
  }
}

void gather_elements(const Field& dashboard, PanelSearch& found) {
  std::multimap<std::string, Scopes> places;
  place_elements(dashboard["layout"], {}, places);
  for (const Field& element : dashboard["elements"].children()) {
    const std::string name(element.key());
    if (!element["spec"].is_map())
      found.notes.emplace_back(element.line(),
                               fmt::format("the element {:?} is skipped: it has no `spec`", name));
    Panel panel = v2_panel(element["spec"]);
    if (!places.contains(name)) places.emplace(name, Scopes());
    const bool asks = !panel.targets.empty() || !panel.missing_library_panel.empty();
    for (auto [place, end] = places.equal_range(name); asks && place != end; ++place) {
      panel.scopes = place->second;
      found.panels.push_back(panel);
    }
    places.erase(name);
  }
  for (const auto& [name, scopes] : places)
    found.notes.emplace_back(scopes.back().line(),
                             fmt::format("the element {:?} is not among `elements`", name));
}

}  // namespace

bool is_dashboard(const Field& document) {
  return document["panels"].is_list() || document["rows"].is_list() || document["elements"].is_map() ||
         document["schemaVersion"] || (document["targets"].is_list() && document["type"]);
}

PanelSearch panels_of(const Field& dashboard) {
  PanelSearch found;
  gather(dashboard, dashboard, {}, found);
  gather_elements(dashboard, found);
  return found;
}

}  // namespace sketchcar
