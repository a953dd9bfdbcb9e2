#include "sidecar/trust/query_reply.h"

#include <nlohmann/json.hpp>

#include "config/workload/gzip.h"
#include "promql/model/number_text.h"
#include "sidecar/upstream/range_reply.h"

namespace sketchcar {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMaxInflatedBytes = std::size_t{256} << 20;

Result<std::string> plain_body(HttpResponse reply, const Caller& caller) {
  RETURN_IF_ERROR(gather(reply, kMaxInflatedBytes, caller));
  if (reply.rest)
    return make_error(ErrorCode::kTooLarge, "the reply exceeds {} MiB", kMaxInflatedBytes >> 20);
  if (reply.headers.get("Content-Encoding") != "gzip") return std::move(reply.body);
  Result<std::string> body = gunzip(reply.body, kMaxInflatedBytes);
  if (!body.ok()) return Error{ErrorCode::kCorrupt, "the reply's gzip is damaged or too long"};
  return body;
}

Status add_value(Matrix& matrix, const Json& metric, const Json& point) {
  std::vector<Label> labels;
  for (const auto& [name, value] : metric.get_ref<const Json::object_t&>()) {
    labels.push_back({name, value.get_ref<const std::string&>()});
  }
  const std::optional<double> value = parse_float(point.at(1).get_ref<const std::string&>());
  if (!value) return Error{ErrorCode::kCorrupt, "the reply has a value that is not a number"};
  matrix.values(matrix.add_row(Labels(labels)))[0] = *value;
  return {};
}

Result<Matrix> read_instant(const Json& reply) {
  if (reply.contains("error")) return Error{ErrorCode::kExecution, reply.at("error").get<std::string>()};
  const auto type = reply.at("data").at("resultType").get<std::string>();
  const Json& result = reply.at("data").at("result");
  Matrix matrix(1);
  if (type == "scalar") {
    RETURN_IF_ERROR(add_value(matrix, Json::object(), result));
    return matrix;
  }
  if (type != "vector") return make_error(ErrorCode::kUnsupported, "the result is a {}, not a vector", type);
  for (const Json& series : result) {
    if (series.contains("histogram"))
      return Error{ErrorCode::kUnsupported, "the result has native histograms"};
    RETURN_IF_ERROR(add_value(matrix, series.at("metric"), series.at("value")));
  }
  return matrix;
}

}  // namespace

Result<Matrix> read_instant_reply(const HttpResponse& reply, const Caller& caller) {
  constexpr std::size_t kTreeBytesPerByte = 12;
  ASSIGN_OR_RETURN(const std::string body, plain_body(reply, caller));
  const std::shared_ptr<Allowance> allowance = caller.new_allowance();
  RETURN_IF_ERROR(allowance->keep(kTreeBytesPerByte * body.size()));
  try {
    return read_instant(Json::parse(body));
  } catch (const Json::exception&) {
    return make_error(ErrorCode::kCorrupt, "the reply, with status {}, is not a query's result",
                      reply.status);
  }
}

Result<Matrix> read_range_reply(const HttpResponse& reply, const Grid& grid, std::size_t max_points) {
  ASSIGN_OR_RETURN(const std::string body, plain_body(reply, {}));
  RangeReplies replies(grid, max_points);
  RETURN_IF_ERROR(replies.add(body));
  return std::move(replies).take();
}

}  // namespace sketchcar
