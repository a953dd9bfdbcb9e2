#pragma once

#include <set>
#include <string>
#include <vector>

#include "optimizer/profiling/prober.h"
#include "optimizer/profiling/statistics.h"

// The PromQL that measures each statistic. Where these give no probes, nothing is worth asking: none of the
// metrics has series, or there is no telling how much the question would read.

namespace sketchcar {

std::set<std::string> metrics_of(const Expr& expr);

std::vector<Probe> series_probes(const std::string& metric);
/// For a metric that has no series now: how many it last had, at a few times in the past day.
std::vector<Probe> past_series_probes(const std::string& metric);
/// Gives seconds, once the metric has been scraped for five minutes.
std::vector<Probe> interval_probes(const std::string& metric, const Statistics& known);
/// Counts the groups over windows of a few scrapes, since a month's samples say little more about that.
std::vector<Probe> size_probes(const ExprPtr& expr, const Statistics& known, const Dialect& dialect);
/// Uses the expression's own windows. Many groups are summed up at the source and not sent.
std::vector<Probe> value_probes(const ExprPtr& expr, const Statistics& known, const Dialect& dialect);

/// The one finite value of a reply.
std::optional<double> single_value(const Probe& probe);
/// What the replies to value_probes() say.
ResultProfile read_values(std::span<const Probe> probes);

}  // namespace sketchcar
