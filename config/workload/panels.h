#pragma once

#include <string>
#include <utility>
#include <vector>

#include "config/workload/field.h"

namespace sketchcar {

/// A data source as a panel names it. Each part may be empty or hold a variable.
struct DataSource {
  std::string type;
  std::string name;  ///< Or UID.
};

struct PanelTarget {
  Field query;  ///< Holds `expr`, `interval`, `instant` and so on.
  DataSource source;
  bool is_hidden = false;
};

/// A panel, the same for every schema.
struct Panel {
  std::string title;
  int line = 1;
  Field options;  ///< Holds `interval`, `maxDataPoints`, `timeFrom` and `timeShift`.
  std::vector<PanelTarget> targets;
  std::string missing_library_panel;  ///< Its name, if it stands for one that the file does not hold.
  std::vector<Field> scopes;  ///< The rows and tabs around it, outermost first, and then its own place.
};

struct PanelSearch {
  std::vector<Panel> panels;
  std::vector<std::pair<int, std::string>> notes;  ///< The line of each part that is passed over, and why.
};

/// Whether `document` is a dashboard, or a single panel.
bool is_dashboard(const Field& document);

/// The panels that send queries, in order, from any depth of rows and tabs.
PanelSearch panels_of(const Field& dashboard);

}  // namespace sketchcar
