#include "precompute/global/released/messages.h"

#include <xxhash.h>

#include "precompute/files/parse_message.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr char kChecksumTag = 0x09;
constexpr std::size_t kChecksumBytes = 1 + sizeof(std::uint64_t);

/// Ids are hashes of this, so each field is set even if it is zero.
frames::Stream meaning_of(const PartPlan& stream) {
  const SketchParams& sketch = stream.sketch;
  frames::Stream out;
  out.set_kind(static_cast<int>(stream.kind));
  out.set_expr(to_promql(*stream.expr));
  out.set_length(stream.length);
  out.set_parts(stream.parts);
  out.set_family(static_cast<int>(sketch.family));
  out.set_alpha(sketch.alpha);
  out.set_k(sketch.k);
  out.set_precision(sketch.precision);
  out.set_width(sketch.width);
  out.set_depth(sketch.depth);
  out.set_delta(sketch.delta);
  out.set_seed(static_cast<std::int64_t>(sketch.seed));
  return out;
}

}  // namespace

bool is_released_frame(std::string_view bytes) { return bytes.starts_with(kChecksumTag); }

std::string seal_frame(frames::Frame frame) {
  frame.set_version(1);
  const std::string body = frame.SerializeAsString();
  frames::Frame head;
  head.set_checksum(XXH3_64bits(body.data(), body.size()));
  return head.SerializeAsString() + body;
}

Result<frames::Frame> open_frame(std::string_view bytes) {
  ASSIGN_OR_RETURN(auto frame, parse_message<frames::Frame>(bytes));
  const std::string_view body = bytes.substr(std::min(kChecksumBytes, bytes.size()));
  if (frame.checksum() != XXH3_64bits(body.data(), body.size()) || frame.version() != 1 ||
      frame.epoch() < 0 || frame.epoch() > kEndOfTime || frame.sequence() < 0 ||
      frame.sequence() > kEndOfTime)
    return Error{ErrorCode::kCorrupt, "a frame is damaged"};
  return frame;
}

std::uint64_t released_id(const PartPlan& stream) {
  return ReleasedPlan::id_of(meaning_of(stream).SerializeAsString());
}

std::uint64_t ReleasedPlan::id_of(std::string_view encoded) {
  return XXH3_64bits(encoded.data(), encoded.size()) | 1;
}

std::string ReleasedPlan::encode() const {
  frames::Plan out;
  out.set_prometheus_major(version.major);
  out.set_prometheus_minor(version.minor);
  for (const PartPlan& stream : streams) {
    frames::Stream& one = *out.add_streams() = meaning_of(stream);
    one.set_max_epsilon(stream.max_epsilon);
    one.set_history(stream.history);
  }
  return out.SerializeAsString();
}

Result<ReleasedPlan> ReleasedPlan::decode(std::string_view bytes) {
  ASSIGN_OR_RETURN(const auto in, parse_message<frames::Plan>(bytes));
  ReleasedPlan plan;
  ASSIGN_OR_RETURN(plan.version, PrometheusVersion::parse(
                                     fmt::format("{}.{}", in.prometheus_major(), in.prometheus_minor())));
  const auto narrow = [](std::int64_t number) { return static_cast<std::uint32_t>(number); };
  for (const frames::Stream& stream : in.streams()) {
    ASSIGN_OR_RETURN(ExprPtr expr, parse_query(stream.expr(), plan.version));
    plan.streams.push_back(
        {.kind = static_cast<PartKind>(stream.kind()),
         .expr = std::move(expr),
         .length = stream.length(),
         .parts = static_cast<SummaryParts>(stream.parts() & kAllParts),
         .sketch = {static_cast<Family>(stream.family()), stream.alpha(), narrow(stream.k()),
                    narrow(stream.precision()), narrow(stream.width()), narrow(stream.depth()), 0,
                    stream.delta(), static_cast<std::uint64_t>(stream.seed())},
         .is_released = true,
         .max_epsilon = stream.max_epsilon(),
         .history = stream.history()});
    RETURN_IF_ERROR(plan.streams.back().check());
  }
  return plan;
}

}  // namespace sketchcar
