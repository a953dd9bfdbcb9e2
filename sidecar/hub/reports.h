#pragma once

#include <string>

#include "config/settings.h"

// What a hub says of itself.

namespace sketchcar {

class BrokerFeed;
class HubEngine;

/// In Prometheus's text format.
std::string hub_metrics(const HubEngine& engine, Millis now);
/// `feed` may be null.
std::string hub_status_json(const Settings& settings, const HubEngine& engine, const BrokerFeed* feed,
                            Millis now);
/// The streams that a hub with these settings starts with, as "text", "json" or "dot".
std::string hub_plan_report(const Settings& settings, std::string_view format);

}  // namespace sketchcar
