#include "sidecar/upstream/http_upstream.h"

#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/http/hop_headers.h"
#include "sidecar/http/url.h"
#include "sidecar/upstream/range_reply.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxStepsPerRequest = 11'000;

// Prometheus truncates a duration that is given as float seconds, and may lose a millisecond.
std::string exact_duration(Millis duration) { return fmt::format("{}ms", duration); }

}  // namespace

Result<Matrix> HttpUpstream::evaluate(const Expr& expr, const Grid& grid) {
  return fetch(expr, grid, nullptr);
}

Result<Answer> HttpUpstream::answer(const Expr& expr, const Grid& grid) {
  Answer answer{.type = ValueType::kMatrix, .grid = grid, .used_upstream = true};
  ASSIGN_OR_RETURN(answer.matrix, fetch(expr, grid, &answer));
  return answer;
}

Result<Matrix> HttpUpstream::fetch(const Expr& expr, const Grid& grid, Answer* whole) {
  const std::string promql = to_promql(expr);
  const std::shared_ptr<Allowance> allowance = request_.caller.new_allowance();
  RangeReplies replies(grid, options_.max_points, allowance.get());
  if (whole != nullptr) replies.keep_rest_in(*whole);
  for (std::size_t from = 0; from < grid.count; from += kMaxStepsPerRequest) {
    const Grid part = grid.slice(from, std::min(kMaxStepsPerRequest, grid.count - from));
    ASSIGN_OR_RETURN(const HttpResponse reply, client_.send(request_for(promql, part)));
    if (reply.status != 200 && whole != nullptr) return error_in_reply(reply.status, reply.body);
    if (reply.status != 200) {
      return make_error(ErrorCode::kUnavailable, "upstream {} answers a part of the query with status {}",
                        client_.url(), reply.status);
    }
    RETURN_IF_ERROR(replies.add(reply.body));
  }
  Matrix matrix = std::move(replies).take();
  if (expr.type == ValueType::kScalar && matrix.rows() != 1 && grid.count > 0) {
    return make_error(ErrorCode::kCorrupt, "upstream gives {} series for a scalar", matrix.rows());
  }
  return matrix;
}

HttpRequest HttpUpstream::request_for(const std::string& promql, const Grid& grid) const {
  Form form{{"query", promql},
            {"start", format_seconds(grid.start)},
            {"end", format_seconds(grid.end())},
            {"step", exact_duration(grid.step)},
            {"timeout", exact_duration(options_.timeout)}};
  if (options_.lookback) form.add("lookback_delta", exact_duration(*options_.lookback));

  HttpRequest part{"POST", "/api/v1/query_range", end_to_end(request_.headers), form.encode(),
                   request_.caller};
  part.headers.remove("Accept-Encoding");
  part.headers.remove("Content-Encoding");
  part.headers.set("Accept", "application/json");
  part.headers.set("Content-Type", "application/x-www-form-urlencoded");
  return part;
}

}  // namespace sketchcar
