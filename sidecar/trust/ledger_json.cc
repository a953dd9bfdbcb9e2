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

Json describe(const std::optional<Error>& reason) {
  return reason ? Json{{"code", name_of(reason->code)}, {"message", reason->message}} : Json();
}

Json describe(const SourceTimings& by_source) {
  Json sources = Json::object();
  for (std::size_t source = 0; source < by_source.size(); ++source) {
    sources[std::string(name_of(static_cast<AnswerSource>(source)))] = describe(by_source[source]);
  }
  return sources;
}

Json describe(const LedgerEntry& entry) {
  const double error = std::min(entry.worst_error, std::numeric_limits<double>::max());
  return {{"shape", entry.shape},
          {"example", entry.example},
          {"planned", entry.is_planned},
          {"last_used", to_seconds(entry.last_used)},
          {"last_range_seconds", to_seconds(entry.last_range)},
          {"last_status", entry.last_status},
          {"last_source", name_of(entry.last_source)},
          {"last_reason", describe(entry.last_reason)},
          {"sources", describe(entry.by_source)},
          {"prometheus", describe(entry.prometheus)},
          {"speedup", entry.savings().speedup()},
          {"stated", entry.stated ? describe(*entry.stated) : Json()},
          {"observed_error", entry.audits > 0 ? Json(error) : Json()},
          {"audits", entry.audits},
          {"violations", entry.violations},
          {"fallback", describe(entry.fallback)}};
}

Json describe(const std::vector<LedgerEntry>& entries) {
  Json list = Json::array();
  for (const LedgerEntry& entry : entries) list.push_back(describe(entry));
  return list;
}

Json describe(const LedgerTotals& totals) {
  const Savings& savings = totals.savings;
  return {{"sources", describe(totals.by_source)},
          {"timed_answers", savings.answers},
          {"speedup", savings.speedup()},
          {"saved_seconds", savings.prometheus_seconds - savings.own_seconds},
          {"audits", totals.audits},
          {"violations", totals.violations}};
}

}  // namespace

std::string to_json(const Ledger& ledger) {
  return dump(Json{{"totals", describe(ledger.totals())},
                   {"queries", describe(ledger.shapes())},
                   {"texts", describe(ledger.texts())}});
}

}  // namespace sketchcar
