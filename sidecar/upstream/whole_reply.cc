#include "sidecar/upstream/whole_reply.h"

#include <cmath>
#include <set>

#include "promql/model/histogram_pool.h"
#include "promql/model/number_text.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

Labels labels_of(const Json& object) {
  std::vector<Label> labels;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>())
    labels.push_back({name, value.get_ref<const std::string&>()});
  return Labels(labels);
}

double number_of(const Json& text) {
  return parse_float(text.get_ref<const std::string&>()).value_or(std::nan(""));
}

Error malformed(const Json::exception& error) {
  return make_error(ErrorCode::kCorrupt, "a reply is malformed: {}", error.what());
}

Error unclear() {
  return {ErrorCode::kUnsupported, "Prometheus's reply does not show the layout of its native histograms"};
}

/// A reply leaves out empty buckets, and with them a histogram's zero threshold or even its schema. A sum
/// with other sites' takes the widest of each, so a guess is good only where the rest of the reply is all
/// alike.
class Layouts {
 public:
  void note(const Histogram& histogram, bool shows_schema) {
    constexpr double kUsualThreshold = 0x1p-128;
    has_wide_zero_ |= histogram.zero_threshold > kUsualThreshold;
    hides_zero_ |= histogram.zero_count == 0;
    hides_schema_ |= !shows_schema;
    if (shows_schema) schemas_.insert(histogram.schema);
  }
  bool are_clear() const {
    return !(hides_zero_ && has_wide_zero_) && !(hides_schema_ && schemas_.size() > 1);
  }

 private:
  bool has_wide_zero_ = false;
  bool hides_zero_ = false;
  bool hides_schema_ = false;
  std::set<int> schemas_;
};

/// Custom buckets may have the bounds of schema 0 or a coarser one, but nobody writes those of a finer one.
Status read_histogram(const Json& in, Histogram& out, Layouts& layouts) {
  out = {.schema = Histogram::kFinestSchema,
         .count = number_of(in.at("count")),
         .sum = number_of(in.at("sum")),
         .is_gauge = true,
         .is_compact = true};
  std::optional<int> schema;
  for (const Json& bucket : in.value("buckets", Json::array())) {
    const double low = number_of(bucket.at(1));
    const double high = number_of(bucket.at(2));
    if (low == -high) {
      out.zero_threshold = high;
      out.zero_count = number_of(bucket.at(3));
      continue;
    }
    const double octaves = std::log2(std::max(-low, high));
    // The bucket beside the zero bucket may be cut short by it.
    const double finest = -std::log2(std::abs(std::log2(high / low)));
    if (!schema && std::abs(finest - std::round(finest)) < 1e-6 && finest > 0.5 &&
        finest < Histogram::kFinestSchema + 0.5)
      schema = static_cast<int>(std::round(finest));
    const double index = std::ldexp(octaves, schema.value_or(0));
    if (!schema || !(std::abs(index - std::round(index)) < 1e-6)) return unclear();
    Buckets& side = high > 0 ? out.positive : out.negative;
    const auto place = static_cast<int>(std::round(index));
    side.cover(place, place + 1);
    side.counts[static_cast<std::size_t>(place - side.first)] = number_of(bucket.at(3));
  }
  out.schema = schema.value_or(out.schema);
  layouts.note(out, schema.has_value());
  return layouts.are_clear() ? Status() : unclear();
}

Result<SampledSeries> read_series(const Json& row, HistogramPool* pool, Layouts& layouts) {
  std::vector<Sample> samples;
  const auto time_of = [](const Json& point) -> Millis {
    return std::llround(point.at(0).get<double>() * kSecond);
  };
  for (const Json& point : row.value("values", Json::array()))
    samples.push_back({time_of(point), number_of(point.at(1))});
  for (const Json& point : row.value("histograms", Json::array())) {
    if (pool == nullptr)
      return Error{ErrorCode::kUnsupported, "the samples of native histograms stay at their site"};
    RETURN_IF_ERROR(read_histogram(point.at(1), pool->draft(), layouts));
    samples.push_back({time_of(point), pool->keep()});
  }
  std::ranges::sort(samples, {}, &Sample::time);
  SampledSeries series{labels_of(row.at("metric"))};
  for (const Sample sample : samples) series.samples.push_back(sample);
  return series;
}

}  // namespace

Status add_look_up_reply(std::string_view json, LookUpResult& result,
                         std::vector<std::string>& warnings) try {
  const Json body = Json::parse(json);
  for (const Json& item : body.at("data")) {
    if (item.is_string()) {
      result.texts.insert(item.get<std::string>());
    } else {
      result.series.insert(labels_of(item));
    }
  }
  for (const Json& warning : body.value("warnings", Json::array()))
    warnings.push_back(warning.get<std::string>());
  return {};
} catch (const Json::exception& error) {
  return malformed(error);
}

Result<std::vector<SampledSeries>> read_matrix_reply(std::string_view json, HistogramPool* pool) try {
  const Json body = Json::parse(json);
  std::vector<SampledSeries> all;
  Layouts layouts;
  for (const Json& row : body.at("data").at("result")) {
    ASSIGN_OR_RETURN(all.emplace_back(), read_series(row, pool, layouts));
  }
  return all;
} catch (const Json::exception& error) {
  return malformed(error);
}

Error error_in_reply(int status, std::string_view json) {
  const Json body = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!body.contains("error") || !body["error"].is_string())
    return make_error(ErrorCode::kUnavailable, "Prometheus answers with status {}", status);
  const bool is_execution = body.contains("errorType") && body["errorType"] == "execution";
  return {is_execution    ? ErrorCode::kExecution
          : status == 400 ? ErrorCode::kUnsupported
                          : ErrorCode::kUnavailable,
          body["error"].get<std::string>()};
}

}  // namespace sketchcar
