#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/family.h"
#include "config/ingest_settings.h"
#include "config/security_settings.h"
#include "promql/model/dialect.h"
#include "promql/model/guarantee.h"
#include "promql/model/time.h"

namespace sketchcar {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

struct ListenAddress {
  std::string host = "127.0.0.1";
  int port = 9095;
  bool operator==(const ListenAddress&) const = default;
};

struct UpstreamSettings {
  std::string url;  ///< With any path prefix, and no trailing slash.
  Millis timeout = 2 * kMinute;
  std::size_t max_concurrent_queries = 16;
  ClientSecurity security;
  bool operator==(const UpstreamSettings&) const = default;
};

struct StorageSettings {
  std::string path = "./data";
  /// How far back an evaluation time may lie. Unset, it is all that upstream has, or with none 15 days.
  Live<std::optional<Millis>> retention;
  Live<std::optional<Millis>> sample_retention;  ///< Nothing for `auto`.
  Live<std::size_t> memory_limit_bytes = 1024 * kMebibyte;
  Live<std::optional<std::size_t>> disk_limit_bytes;  ///< Unset, it follows the free space.
  Millis snapshot_interval = 15 * kMinute;
  std::size_t max_log_bytes =
      256 * kMebibyte;  ///< A longer write-ahead log brings the next snapshot forward.
  Millis log_sync_interval = kSecond;

  /// How far back tables and panes reach, and a hub's state. Those take memory or time for every step.
  Millis planned_history() const { return retention.get().value_or(kDay); }
  bool operator==(const StorageSettings&) const = default;
};

struct BackfillSettings {
  /// Each request's stretch is sized to hold about this many. Unset, it is as RepairLimits has it.
  std::optional<std::size_t> samples_per_request;
  double max_load = 1;  ///< The share of time that a request is in flight; the rest is spent in pauses.
  Millis count_check_interval = kMinute;
  bool operator==(const BackfillSettings&) const = default;
};

struct ProfilingSettings {
  std::size_t max_concurrent_queries = 2;
  std::size_t max_samples = 25'000'000;  ///< A query that would read more than this upstream is not sent.
  Millis timeout = 10 * kSecond;         ///< For one query.
  Millis max_wait = 30 * kSecond;        ///< For all that one plan needs.
  Millis interval = 10 * kMinute;        ///< How often a statistic is measured again.
  bool operator==(const ProfilingSettings&) const = default;
};

struct LimitSettings {
  Live<std::size_t> max_body_bytes = 32 * kMebibyte;
  Live<std::size_t> max_decoded_bytes = 32 * kMebibyte;
  Live<std::size_t> max_concurrent_writes = 64;
  Live<std::size_t> max_points = 50'000'000;
  Live<Millis> query_timeout = 2 * kMinute;
  Live<std::size_t> max_labels_per_series = 512;
  Live<std::size_t> max_label_bytes = kMebibyte / 4;  ///< Of all the names and values of one series.
  Live<std::size_t> max_series = 20'000'000;
  Live<std::size_t> max_query_bytes = 2 * kMebibyte;
  Live<std::size_t> max_query_depth = 500;
  Live<std::size_t> max_regex_bytes = kMebibyte;
  Live<std::size_t> max_concurrent_queries = 1024;
  Live<std::size_t> max_connections = 4096;
  bool operator==(const LimitSettings&) const = default;
};

struct TrustSettings {
  bool is_shadow = false;  ///< Prometheus's answers are served, and local ones only compared with them.
  bool approximates_alerts = false;
  double audit_share = 0.01;             ///< Of local and mixed answers.
  Millis audit_interval = 10 * kSecond;  ///< The least time between two audits.
  double audit_max_load = 0.02;          ///< The share of time that an audit may be in flight.
  bool operator==(const TrustSettings&) const = default;
};

/// What `defaults` sets, and each query may override.
struct QueryOptions {
  AccuracyTarget target{.relative = 0.01, .rank = 0, .delta = 0.01};
  Millis step = 15 * kSecond;
  std::optional<Millis> window;  ///< The finest pane's length; nothing for `auto`.
  std::optional<Family> family;  ///< Answers come from it if it can meet the target, and else are exact.
};

/// Statistics of a query's aggregation, for where profiling finds nothing.
struct Hints {
  std::optional<double> groups;
  std::optional<double> l1;
  std::optional<double> l2;
  std::optional<double> smallest;
};

struct QuerySettings {
  std::string expr;
  QueryOptions options;  ///< With the defaults filled in.
  std::string origin;    ///< "file:line", for messages.
  Hints hints;
  double runs_per_minute = 2;  ///< How often it is asked, which weighs its cost and its worth.
  bool is_instant = false;     ///< It is asked only at single times, which lie on no grid.
  std::string name;            ///< Unless empty, its value is published as this metric.
  bool is_learned = false;     ///< Then it has only the memory that configured queries leave.
};

struct LearnSettings {
  bool is_enabled = true;          ///< It also takes an upstream.
  Millis min_upstream_time = 100;  ///< Cheaper queries are not worth planning.
  Millis retire_after = 15 * kDay;
  Millis max_lookback = 35 * kDay;  ///< Of windows and offsets, which backfill would have to fetch.
  std::size_t max_queries = 500;    ///< Counting the variants of one query once.
  bool operator==(const LearnSettings&) const = default;
};

/// A server that an edge or a hub connects to.
struct LinkSettings {
  std::string url;
  std::string jetstream_domain;  ///< Empty for that of the NATS server itself.
  ClientSecurity security;
  bool is_nats() const { return url.starts_with("nats://"); }
  bool operator==(const LinkSettings&) const = default;
};

/// Makes the process an edge.
struct TransmitSettings {
  LinkSettings link;  ///< To a hub, or to NATS.
  std::string edge_id;
  Millis interval = 5 * kSecond;
  double epsilon = 0.05;
  Millis buffer = kDay;  ///< How far back it pushes.
  bool operator==(const TransmitSettings&) const = default;
};

/// Makes the process a hub.
struct HubSettings {
  std::vector<std::string> edges;
  LinkSettings link;  ///< To NATS. It has no URL where edges connect to the hub itself.
  std::vector<std::string> replica_labels = IngestSettings().replica_labels;
  Millis silence_limit = kMinute;
  Millis site_timeout = 20 * kSecond;
  bool declines_partial = false;
  std::size_t shard = 0;  ///< It holds the queries whose number is this, modulo `shards`.
  std::size_t shards = 1;
  bool operator==(const HubSettings&) const = default;
};

/// A file, folder or glob, relative to the folder `base`.
struct WatchedPath {
  std::string path;
  std::string base;

  bool operator==(const WatchedPath&) const = default;
};

struct Inventory;  // In config/workload/inventory.h.

struct Settings {
  ListenAddress listen;
  std::optional<UpstreamSettings> upstream;
  StorageSettings storage;
  IngestSettings ingest;
  BackfillSettings backfill;
  ProfilingSettings profiling;
  LimitSettings limits;
  SecuritySettings security;
  LearnSettings learn;
  TrustSettings trust;
  std::optional<TransmitSettings> transmit;
  std::optional<HubSettings> hub;
  QueryOptions defaults;
  std::optional<PrometheusVersion> prometheus_version;  ///< Upstream's own version comes first.
  std::vector<QuerySettings> queries;
  std::shared_ptr<const Inventory>
      inventory;  ///< The panels and rules behind `queries`; null if none is named.
  std::string log_level = "info";
  std::vector<WatchedPath> watched;  ///< The dashboards, rules, secrets and certificates that were read.
};

}  // namespace sketchcar
