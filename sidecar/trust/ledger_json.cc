#include <algorithm>
#include <limits>

#include "promql/model/seconds.h"
#include "sidecar/support/json.h"
#include "sidecar/trust/ledger.h"

namespace sketchcar {
namespace {

// JSON has no NaN, so the library writes the mean of nothing as null.
Json describe(const Timing& timing) {
  return {{"count", timing.count}, {"mean_seconds", timing.mean_seconds()}};
}

Json describe(const Guarantee& stated) {
  return {{"relative", stated.relative}, {"rank", stated.rank}, {"delta", stated.delta}};
}

Json describe(const Error& reason) { return {{"code", name_of(reason.code)}, {"message", reason.message}}; }

double speedup(const LedgerEntry& entry) {
  const Timing& local = entry.of(AnswerSource::kLocal);
  const Timing& own = local.count > 0 ? local : entry.of(AnswerSource::kMixed);
  return entry.prometheus.mean_seconds() / own.mean_seconds();
}

Json describe(const LedgerEntry& entry) {
  Json sources = Json::object();
  for (std::size_t source = 0; source < entry.by_source.size(); ++source) {
    sources[std::string(name_of(static_cast<AnswerSource>(source)))] = describe(entry.by_source[source]);
  }
  const double error = std::min(entry.worst_error, std::numeric_limits<double>::max());
  return {{"shape", entry.shape},
          {"example", entry.example},
          {"planned", entry.is_planned},
          {"last_used", to_seconds(entry.last_used)},
          {"last_source", name_of(entry.last_source)},
          {"sources", sources},
          {"prometheus", describe(entry.prometheus)},
          {"speedup", speedup(entry)},
          {"stated", entry.stated ? describe(*entry.stated) : Json()},
          {"observed_error", entry.audits > 0 ? Json(error) : Json()},
          {"audits", entry.audits},
          {"violations", entry.violations},
          {"fallback", entry.fallback ? describe(*entry.fallback) : Json()}};
}

}  // namespace

std::string to_json(const std::vector<LedgerEntry>& entries) {
  Json queries = Json::array();
  for (const LedgerEntry& entry : entries) queries.push_back(describe(entry));
  return dump(Json{{"queries", queries}});
}

}  // namespace sketchcar
