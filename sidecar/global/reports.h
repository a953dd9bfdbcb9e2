#pragma once

#include <string>

#include "config/settings.h"
#include "sidecar/global/transmit_status.h"

// What edges and hubs say of themselves. Metrics are in Prometheus's text format.

namespace sketchcar {

class BrokerFeed;
class HubEngine;

std::string transmit_metrics(const TransmitStatus& status);
std::string hub_metrics(const HubEngine& engine, Millis now);
/// `feed` may be null.
std::string hub_status_json(const Settings& settings, const HubEngine& engine, const BrokerFeed* feed,
                            Millis now);
/// The streams that a hub with these settings starts with, as "text", "json" or "dot".
std::string hub_plan_report(const Settings& settings, std::string_view format);

}  // namespace sketchcar
