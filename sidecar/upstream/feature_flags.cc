#include "sidecar/upstream/feature_flags.h"

#include <algorithm>
#include <array>

#include "promql/model/splitting.h"

namespace sketchcar {
namespace {

// Every flag from Prometheus 2.25 to 3.14 is here, but for these:
//   promql-delayed-name-removal, type-and-unit-labels, use-start-timestamps   change what a query means
//   created-timestamp-zero-ingestion   adds samples that are dated far back, which remote write may skip
//   utf8-names                         changes which names 2.55 accepts
//   agent                              answers no queries
constexpr auto kSafeFeatures = std::to_array<std::string_view>({
    // These touch neither samples nor queries.
    "auto-gomaxprocs",
    "auto-gomemlimit",
    "auto-reload-config",
    "concurrent-rule-eval",
    "delayed-compaction",
    "exemplar-storage",
    "expand-external-labels",
    "fast-startup",
    "memory-snapshot-on-shutdown",
    "metadata-wal-records",
    "new-service-discovery-manager",
    "old-ui",
    "promql-per-step-stats",
    "search-api",
    "use-uncached-io",
    // These change what is taken in, and remote write carries the same.
    "extra-scrape-metrics",
    "no-default-scrape-port",
    "otlp-deltatocumulative",
    "otlp-native-delta-ingestion",
    "otlp-write-receiver",
    "remote-write-receiver",
    "st-synthesis",
    // Native histograms are kept however they come.
    "histograms-st-encoding",
    "native-histograms",
    "ooo-native-histograms",
    // Unknown chunks are fetched as samples, and only use-start-timestamps lets a query see start times.
    "st-storage",
    "xor2-encoding",
    // Always on since 2.33.
    "promql-at-modifier",
    "promql-negative-offset",
    // Dialect has this one.
    "promql-experimental-functions",
    // These only add syntax, and a query that uses it is forwarded.
    "promql-binop-fill-modifiers",
    "promql-duration-expr",

    "promql-extended-range-selectors",
});

}  // namespace

bool has_experimental_functions(std::string_view enabled) {
  while (!enabled.empty()) {
    if (take_until(enabled, ',') == "promql-experimental-functions") return true;
  }
  return false;
}

std::string unsafe_features(std::string_view enabled) {
  std::string unsafe;
  while (!enabled.empty()) {
    const std::string_view feature = take_until(enabled, ',');
    if (feature.empty() || std::ranges::find(kSafeFeatures, feature) != kSafeFeatures.end()) continue;
    if (!unsafe.empty()) unsafe += ',';
    unsafe += feature;
  }
  return unsafe;
}

}  // namespace sketchcar
