#include "precompute/global/frame.h"

#include <zstd.h>

#include "precompute/files/parse_message.h"
#include "precompute/leaves.h"
#include "precompute/sketches/packed_labels.h"
#include "precompute/sketches/packing.h"
#include "promql/model/allowance.h"

namespace sketchcar {
namespace {

Millis as_time(std::int64_t number) { return std::clamp(number, kStartOfTime, kEndOfTime); }

bool may_read(const Selector& selector, const std::string& metric) {
  return metric.empty() || std::ranges::all_of(selector.matchers, [&](const Matcher& matcher) {
           return matcher.name() != kNameLabel || matcher.matches(metric);
         });
}

}  // namespace

TimeSet outdated_units(const PartPlan& plan, const PastChanges& changes) {
  TimeSet units;
  if (changes.empty()) return units;
  for (const Leaf& leaf : leaves_of(*plan.expr, plan.length, {})) {
    for (const auto& [metric, range] : changes) {
      if (may_read(*leaf.selector, metric))
        units.add(plan.extent_of({range.first + leaf.nearest, range.last + leaf.farthest}));
    }
  }
  return units;
}

std::string FrameCoder::encode(const std::vector<StreamUpdate>& updates) {
  wire::Frame frame;
  for (const auto& [plan, piece, open, withdrawn] : updates) {
    // Two windows are open at a boundary, and each is to be sent as a change to itself.
    const bool is_odd = plan.kind != PartKind::kPoints && piece.grid.start / plan.length % 2 != 0;
    const auto [slot, is_new] = slot_numbers_.try_emplace({plan.id(), is_odd, plan.history}, slots_.size());
    if (is_new) slots_.emplace_back(plan).plan().write(*frame.add_new_slots());
    wire::Update& update = *frame.add_updates();
    update.set_slot(static_cast<std::uint32_t>(slot->second));
    write_times(withdrawn, *update.mutable_withdrawn());
    if (piece.grid.count > 0) slots_[slot->second].encode(piece, *update.mutable_piece());
    if (!open) continue;
    wire::Open& state = *update.mutable_open();
    state.set_front(open->front - piece.grid.start);
    state.set_highest(open->highest - open->front);
    state.set_until(open->until - open->front);
    state.set_epsilon(open->epsilon);
  }
  return compressed(frame.SerializeAsString());
}

Result<std::vector<StreamUpdate>> FrameCoder::decode(std::string_view bytes, PrometheusVersion version) {
  ASSIGN_OR_RETURN(const std::string plain, decompressed(bytes));
  ASSIGN_OR_RETURN(const auto frame, parse_message<wire::Frame>(plain));
  for (const wire::Part& part : frame.new_slots()) {
    ASSIGN_OR_RETURN(PartPlan plan, PartPlan::read(part, version));
    slots_.emplace_back(std::move(plan));
  }
  QueryBudget budget(kMostMessageBytes);
  Allowance allowance(kMostMessageBytes, {}, &budget);
  std::vector<StreamUpdate> updates;
  for (const wire::Update& in : frame.updates()) {
    if (in.slot() >= slots_.size()) return Error{ErrorCode::kCorrupt, "a frame has an unknown stream"};
    RETURN_IF_ERROR(allowance.keep(sizeof(StreamUpdate)));
    StreamUpdate& update = updates.emplace_back(slots_[in.slot()].plan());
    update.withdrawn = read_times(in.withdrawn());
    if (!in.has_piece()) continue;
    ASSIGN_OR_RETURN(update.piece, slots_[in.slot()].decode(in.piece(), allowance));
    const wire::Open& open = in.open();
    if (update.piece.grid.start % update.plan.length != 0 || !(open.epsilon() >= 0 && open.epsilon() < 1))
      return Error{ErrorCode::kCorrupt, "a frame has an impossible unit"};
    const Millis front = update.piece.grid.start + as_time(open.front());
    if (in.has_open())
      update.open = {front, front + as_time(open.highest()), front + as_time(open.until()), open.epsilon()};
  }
  return updates;
}

std::string compressed(std::string_view bytes) {
  constexpr int kLevel = 1;
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  out.resize(ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), kLevel));
  return out;
}

Result<std::string> decompressed(std::string_view bytes) {
  const Error damaged{ErrorCode::kCorrupt, "a message is damaged"};
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR) return damaged;
  if (size > kMostMessageBytes)
    return make_error(ErrorCode::kTooLarge, "a message of {} bytes is past the limit of {}", size,
                      kMostMessageBytes);
  std::string out(size, '\0');
  if (ZSTD_decompress(out.data(), out.size(), bytes.data(), bytes.size()) != size) return damaged;
  return out;
}

std::vector<std::string> reports_with(wire::Report head, std::string_view payload) {
  std::vector<std::string> reports;
  for (std::size_t at = 0; at < payload.size(); at += kMostPayloadBytes) {
    head.set_payload(std::string(payload.substr(at, kMostPayloadBytes)));
    head.set_has_more(at + kMostPayloadBytes < payload.size());
    if (head.epoch() != 0) head.set_sequence(head.sequence() + 1);
    reports.push_back(head.SerializeAsString());
    head.clear_changes();
  }
  return reports;
}

void write_times(const TimeSet& times, WireTimes& out) {
  for (const TimeRange range : times.ranges()) {
    out.Add(range.first);
    out.Add(range.last);
  }
}

TimeSet read_times(const WireTimes& in) {
  TimeSet times;
  for (int i = 0; i + 1 < in.size() && (i == 0 || in[i] > in[i - 1]); i += 2)
    times.add({as_time(in[i]), as_time(in[i + 1])});
  return times;
}

void write_changes(const PastChanges& changes, WireChanges& out) {
  for (const auto& [metric, range] : changes) {
    wire::Change& change = *out.Add();
    change.set_metric(metric);
    change.set_first(range.first);
    change.set_last(range.last);
  }
}

PastChanges read_changes(const WireChanges& in) {
  PastChanges changes;
  for (const wire::Change& change : in)
    changes[change.metric()] = {as_time(change.first()), as_time(change.last())};
  return changes;
}

void write_site(const Site& site, wire::Hello& out) {
  out.clear_external_labels();
  append_labels(*out.mutable_external_labels(), site.labels);
  out.clear_own_labels();
  for (const auto& [name, values] : site.own_values) {
    wire::OwnLabel& own = *out.add_own_labels();
    own.set_name(name);
    own.mutable_values()->Assign(values.begin(), values.end());
  }
}

Site read_site(const wire::Hello& in) {
  ByteReader labels(in.external_labels());
  Site site{read_labels(labels)};
  for (const wire::OwnLabel& own : in.own_labels())
    site.own_values[own.name()].assign(own.values().begin(), own.values().end());
  return site;
}

void write_version(PrometheusVersion version, wire::Version& out) {
  out.set_major(version.major);
  out.set_minor(version.minor);
}

PrometheusVersion read_version(const wire::Version& in) { return {in.major(), in.minor()}; }

}  // namespace sketchcar
