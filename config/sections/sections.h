#pragma once

#include "config/section.h"
#include "config/settings.h"

namespace sketchcar {

// Each reads one group of sections from the top level. load.cc calls them all.

void read_server_settings(const Section& root, Settings& settings);    // listen, log_level, upstream, limits
void read_data_settings(const Section& root, Settings& settings);      // storage, ingest, backfill
void read_query_settings(const Section& root, Settings& settings);     // defaults, queries, dashboards, rules
void read_global_settings(const Section& root, Settings& settings);    // transmit, hub; after the queries
void read_trust_settings(const Section& root, Settings& settings);     // trust
void read_learn_settings(const Section& root, Settings& settings);     // learn
void read_security_settings(const Section& root, Settings& settings);  // security

/// The keys `auth` and `tls` of a section that names another server, and for NATS `creds_file`.
ClientSecurity read_client_security(const Section& section, bool may_be_nats = false);
void read_replica_labels(const Section& section, std::vector<std::string>& labels);
Result<bool> as_switch(std::string_view text);  // "true", "off"

}  // namespace sketchcar
