#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/workload/variables.h"
#include "promql/model/result.h"

namespace sketchcar {

/// The most queries that the options of variables, and the most copies that repeats, make of one query.
constexpr std::size_t kMostChoices = 32;

struct Expansion {
  std::vector<std::string> queries;  ///< At least one.
  std::vector<std::string> notes;    ///< What was guessed or left out.
};

/// The PromQL to plan for a panel's query. A variable in a label filter becomes a filter that stands for
/// every value (see variable_filter.h). One in a metric name or a grouping gives a query for each of its
/// options. Elsewhere it takes its selected value. Fails, naming the variable, where a value is needed and
/// not known.
Result<Expansion> expand_variables(std::string_view query, const Variables& variables);

}  // namespace sketchcar
