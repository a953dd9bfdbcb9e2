#include "sidecar/api/answers.h"

#include <algorithm>

#include "precompute/threads/worker_pool.h"
#include "promql/eval/answer_json.h"
#include "promql/model/time_text.h"
#include "sidecar/api/proxy.h"

namespace sketchcar {
namespace {

void share_with_helpers(const std::function<void()>& work) {
  const Helpers helpers(work);
  work();
}

struct AnswerText {
  AnswerText(Answer&& given, PrometheusVersion version)
      : answer(std::move(given)), writer(answer, version, share_with_helpers) {}
  const Answer answer;
  AnswerWriter writer;
};

}  // namespace

Status apply_limit(Answer& answer, std::size_t limit, bool can_forward) {
  if (limit == 0 || answer.matrix.rows() + answer.sampled.size() <= limit) return {};
  if (answer.type == ValueType::kVector && can_forward) {
    return Error{ErrorCode::kUnsupported,
                 "which series of an instant vector a limit keeps is up to Prometheus"};
  }
  Matrix kept(answer.matrix.steps());
  for (std::size_t row = 0; row < std::min(limit, answer.matrix.rows()); ++row) {
    kept.accept(answer.matrix.labels(row), answer.matrix.row(row));
  }
  answer.matrix = std::move(kept);
  answer.sampled.resize(std::min(limit, answer.sampled.size()));
  answer.warnings.emplace_back("results truncated due to limit");
  return {};
}

HttpResponse answer_response(Answer&& answer, AnswerSource source, PrometheusVersion version) {
  const auto text = std::make_shared<AnswerText>(std::move(answer), version);
  HttpResponse response = json_response(200, "");
  text->writer.append_piece(response.body);
  if (!text->writer.is_done()) {
    response.allowance = text->answer.allowance;
    response.rest = [text](std::string& piece) {
      piece.clear();
      while (piece.empty() && !text->writer.is_done()) text->writer.append_piece(piece);
      return Status();
    };
  }
  const Guarantee& stated = text->answer.guarantee;
  response.headers.add(kSourceHeader, std::string(name_of(source)));
  response.headers.add(kGuaranteeHeader, fmt::format("relative={}; rank={}; delta={}", stated.relative,
                                                     stated.rank, stated.delta));
  return response;
}

// There is no queue, and the rest is one piece of work. No count of samples would be comparable.
std::string stats_json(double seconds) {
  return fmt::format(R"({{"timings":{{"evalTotalTime":{0:.9f},"resultSortTime":0,"queryPreparationTime":0,)"
                     R"("innerEvalTime":{0:.9f},"execQueueTime":0,"execTotalTime":{0:.9f}}}}})",
                     seconds);
}

std::string outage_warning(Millis end) {
  return fmt::format("Prometheus is out of reach, so this ends at {}, up to when Sketchcar has all samples",
                     format_rfc3339(end));
}

// The message may quote the query, so it is cut short and kept to what any header can carry.
std::string header_text(const Error& reason) {
  std::string text =
      fmt::format("{}: {}", name_of(reason.code), std::string_view(reason.message).substr(0, 300));
  std::replace_if(text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace sketchcar
