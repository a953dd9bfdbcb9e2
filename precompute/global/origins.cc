#include "precompute/global/origins.h"

namespace sketchcar {
namespace {

bool can_count_twice(const StreamPlan& stream) {
  const auto* aggregate = stream.expr->as<Aggregate>();
  if (aggregate == nullptr || stream.sketch.family == Family::kHll) return false;
  const AggregateOp op = aggregate->op;
  if (stream.kind == StreamKind::kGroupWindows) return (stream.parts & kSumPart) != 0;
  return op != AggregateOp::kMin && op != AggregateOp::kMax && op != AggregateOp::kGroup;
}

}  // namespace

OriginLog::OriginLog(const StreamPlan& stream, const std::map<std::string, std::string>& external_labels)
    : is_needed_(can_count_twice(stream)) {
  for (const auto& [name, value] : external_labels) site_ = site_.with(name, value);
}

void OriginLog::note(const Labels& series) {
  if (!is_needed_) return;
  bool is_of_site = !site_.empty();
  for (const Label& label : site_.all()) is_of_site &= series.get(label.name) == label.value;
  const std::uint64_t origin = (is_of_site ? site_ : series).hash();
  if (seen_.insert(origin).second) new_.push_back(origin);
}

}  // namespace sketchcar
