#pragma once

#include <map>
#include <string>
#include <vector>

#include "promql/model/labels.h"
#include "promql/model/result.h"

namespace sketchcar {

/// What Prometheus adds to each series that leaves it, though its own queries do not see them.
using ExternalLabels = std::map<std::string, std::string>;

struct LimitSettings;

/// Fails with kBadData on text that is not UTF-8, and with kTooLarge past `limits`.
Status check_label_text(std::span<const Label> labels, const LimitSettings& limits);

/// The series as Prometheus's queries see it. Takes labels in any order, and reorders and removes some.
/// Fails with kBadData on an empty or repeated name.
Result<Labels> without_external_labels(std::vector<Label>& labels, const ExternalLabels& external);

}  // namespace sketchcar
