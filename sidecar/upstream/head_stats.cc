#include "sidecar/upstream/head_stats.h"

#include "sidecar/http/api_reply.h"

namespace sketchcar {

std::optional<HeadStats> fetch_head_stats(HttpClient& upstream) {
  const Result<Json> data = fetch_data(upstream, "/api/v1/status/tsdb");
  if (!data.ok()) return std::nullopt;
  try {
    const Json& head = data->at("headStats");
    HeadStats stats{.series = head.at("numSeries").get<double>()};
    stats.span = kAllTime.clipped({head.value("minTime", kEndOfTime), head.value("maxTime", kStartOfTime)});
    for (const Json& metric : data->value("seriesCountByMetricName", Json()))
      stats.largest[metric.at("name").get<std::string>()] = metric.at("value").get<double>();
    return stats;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace sketchcar
