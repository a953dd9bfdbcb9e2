#include "precompute/global/frame.h"

#include <xxhash.h>
#include <zstd.h>

#include "precompute/files/parse_message.h"
#include "precompute/global/frames.pb.h"
#include "precompute/sketches/packing.h"

namespace sketchcar {
namespace {

using Bounds = google::protobuf::RepeatedField<std::int64_t>;

constexpr std::int64_t kVersion = 1;
constexpr std::size_t kChecksumBytes = 1 + sizeof(std::uint64_t);  // With its tag.
constexpr std::int64_t kFinalFlag = 1;
constexpr std::int64_t kDeltaFlag = 2;

Error corrupt(std::string_view what) { return make_error(ErrorCode::kCorrupt, "a frame has {}", what); }
bool is_time(std::int64_t time) { return kStartOfTime <= time && time <= kEndOfTime; }
std::int64_t as_signed(std::uint64_t number) { return static_cast<std::int64_t>(number); }

void write_times(const TimeSet& times, Bounds& bounds) {
  for (const TimeRange range : times.ranges()) {
    bounds.Add(range.first);
    bounds.Add(range.last);
  }
}

Result<TimeSet> read_times(const Bounds& bounds) {
  if (bounds.size() % 2 != 0 || !std::all_of(bounds.begin(), bounds.end(), is_time) ||
      !std::is_sorted(bounds.begin(), bounds.end())) {
    return corrupt("an impossible range of times");
  }
  TimeSet times;
  for (int i = 0; i < bounds.size(); i += 2) times.add({bounds[i], bounds[i + 1]});
  return times;
}

template <typename SectionOrRoster>
void write_origins(std::span<const std::uint64_t> origins, SectionOrRoster& out) {
  if (!origins.empty()) append_raw(*out.mutable_origins(), origins);
}

Result<std::vector<std::uint64_t>> read_origins(std::string_view bytes) {
  if (bytes.size() % sizeof(std::uint64_t) != 0) return corrupt("an origin that is cut short");
  std::vector<std::uint64_t> origins;
  for (; !bytes.empty(); bytes.remove_prefix(sizeof(std::uint64_t)))
    origins.push_back(load_raw<std::uint64_t>(bytes.data()));
  return origins;
}

Result<Labels> read_row(const frames::Row& in) {
  const auto& texts = in.labels();
  std::vector<Label> labels;
  for (int i = 0; i < texts.size(); i += 2) {
    if (i + 1 == texts.size() || (i > 0 && texts[i] <= texts[i - 2])) return corrupt("labels out of order");
    labels.push_back({texts[i], texts[i + 1]});
  }
  return Labels(labels);
}

void write_section(const BatchSection& from, frames::Section& out) {
  out.set_slot(as_signed(from.slot));
  out.set_first_row(as_signed(from.first_row));
  for (const Labels& labels : from.rows) {
    frames::Row& row = *out.add_rows();
    for (const Label& label : labels.all()) {
      row.add_labels()->assign(label.name);
      row.add_labels()->assign(label.value);
    }
  }
  write_times(from.withdrawn, *out.mutable_withdrawn());
  for (const Block& block : from.blocks) {
    frames::Block& one = *out.add_blocks();
    one.set_time(block.time);
    one.set_flags((block.is_final ? kFinalFlag : 0) | (block.is_delta ? kDeltaFlag : 0));
    one.set_cells(block.cells);
  }
  if (from.profile) write_profile(*from.profile, *out.mutable_profile());
  write_origins(from.origins, out);
  for (const Roster& roster : from.earlier) {
    frames::Roster& one = *out.add_earlier();
    write_origins(roster.origins, one);
    write_times(roster.units, *one.mutable_units());
  }
}

Result<BatchSection> read_section(frames::Section in) {
  BatchSection to{.slot = static_cast<std::size_t>(in.slot()),
                  .first_row = static_cast<std::size_t>(in.first_row())};
  for (const frames::Row& row : in.rows()) {
    ASSIGN_OR_RETURN(to.rows.emplace_back(), read_row(row));
  }
  ASSIGN_OR_RETURN(to.withdrawn, read_times(in.withdrawn()));
  for (frames::Block& block : *in.mutable_blocks()) {
    if (!is_time(block.time())) return corrupt("an impossible time");
    to.blocks.push_back({block.time(), (block.flags() & kFinalFlag) != 0, (block.flags() & kDeltaFlag) != 0,
                         std::move(*block.mutable_cells())});
  }
  if (in.has_profile()) to.profile = read_profile(in.profile());
  ASSIGN_OR_RETURN(to.origins, read_origins(in.origins()));
  for (const frames::Roster& one : in.earlier()) {
    Roster& roster = to.earlier.emplace_back();
    ASSIGN_OR_RETURN(roster.origins, read_origins(one.origins()));
    ASSIGN_OR_RETURN(roster.units, read_times(one.units()));
  }
  return to;
}

std::string compressed(std::string_view bytes) {
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  out.resize(ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT));
  return out;
}

Result<std::string> decompressed(std::string_view bytes, std::size_t limit) {
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
    return corrupt("a payload that is not zstd");
  if (size > limit)
    return make_error(ErrorCode::kTooLarge, "a batch of {} bytes is past the limit of {}", size, limit);
  std::string out(size, '\0');
  if (ZSTD_decompress(out.data(), out.size(), bytes.data(), bytes.size()) != size)
    return corrupt("a damaged payload");
  return out;
}

}  // namespace

std::string Batch::encode() const {
  frames::Batch out;
  out.set_front(times.front);
  out.set_highest(times.highest - times.front);
  out.set_until(times.until - times.front);
  for (const std::string& name : external_labels) out.add_external_labels(name);
  for (const Slot& slot : slots) {
    frames::Slot& one = *out.add_slots();
    one.set_stream_id(as_signed(slot.stream));
    one.set_epsilon(slot.epsilon);
  }
  std::string bytes = out.SerializeAsString();
  // Messages that are joined read as one, so only one section at a time need be held as a message.
  for (const BatchSection& section : sections) {
    out.Clear();
    write_section(section, *out.add_sections());
    out.AppendToString(&bytes);
  }
  return compressed(bytes);
}

Result<Batch> Batch::decode(std::string_view bytes, std::size_t max_decoded_bytes) {
  ASSIGN_OR_RETURN(const std::string encoded, decompressed(bytes, max_decoded_bytes));
  ASSIGN_OR_RETURN(auto in, parse_message<frames::Batch>(encoded));
  if (!is_time(in.front()) || !is_time(in.highest() / 2) || !is_time(in.until() / 2))
    return corrupt("an impossible time");
  Batch out{.times = {in.front(), in.front() + in.highest(), in.front() + in.until()}};
  out.external_labels.assign(in.external_labels().begin(), in.external_labels().end());
  for (const frames::Slot& slot : in.slots()) {
    if (!(slot.epsilon() >= 0 && slot.epsilon() < 1)) return corrupt("an impossible epsilon");
    out.slots.push_back({static_cast<std::uint64_t>(slot.stream_id()), slot.epsilon()});
  }
  for (frames::Section& section : *in.mutable_sections()) {
    ASSIGN_OR_RETURN(out.sections.emplace_back(), read_section(std::move(section)));
  }
  return out;
}

std::string Frame::encode() const {
  frames::Frame out;
  out.set_version(kVersion);
  out.set_edge_id(edge_id);
  out.set_instance(position.instance);
  out.set_epoch(position.epoch);
  out.set_sequence(position.sequence);
  out.set_plan_id(as_signed(plan_id));
  out.set_role(static_cast<int>(role));
  out.set_payload(payload);
  const std::string body = out.SerializeAsString();
  frames::Frame head;
  head.set_checksum(XXH3_64bits(body.data(), body.size()));
  return head.SerializeAsString() + body;
}

Result<Frame> Frame::decode(std::string_view bytes) {
  const auto head = parse_message<frames::Frame>(bytes.substr(0, kChecksumBytes));
  if (!head.ok() || !head->has_checksum()) return corrupt("no checksum");
  const std::string_view body = bytes.substr(kChecksumBytes);
  if (head->checksum() != XXH3_64bits(body.data(), body.size())) return corrupt("a wrong checksum");
  ASSIGN_OR_RETURN(auto in, parse_message<frames::Frame>(body));
  if (in.version() != kVersion) {
    return make_error(ErrorCode::kUnsupported,
                      "this hub reads frames of version {}, not {}; upgrade hubs first", kVersion,
                      in.version());
  }
  if (in.role() < 0 || in.role() > static_cast<int>(Role::kCheckpoint) || !is_time(in.epoch()) ||
      !is_time(in.sequence())) {
    return corrupt("an impossible role or position");
  }
  return Frame{in.edge_id(),
               {in.instance(), in.epoch(), in.sequence()},
               static_cast<std::uint64_t>(in.plan_id()),
               static_cast<Role>(in.role()),
               std::move(*in.mutable_payload())};
}

std::string FrameReply::encode() const {
  frames::Reply out;
  out.set_outcome(static_cast<int>(outcome));
  out.set_epoch(epoch);
  out.set_sequence(sequence);
  out.set_message(message);
  out.set_least_epoch(least_epoch);
  out.set_plan(plan);
  for (const auto& [stream, units] : holdings) {
    frames::Holding& holding = *out.add_holdings();
    holding.set_stream_id(as_signed(stream));
    write_times(units, *holding.mutable_final_units());
  }
  return out.SerializeAsString();
}

Result<FrameReply> FrameReply::decode(std::string_view bytes) {
  ASSIGN_OR_RETURN(const auto in, parse_message<frames::Reply>(bytes));
  if (!in.has_outcome() || in.outcome() < 0 || in.outcome() > static_cast<int>(Outcome::kRefused) ||
      !is_time(in.least_epoch())) {
    return Error{ErrorCode::kCorrupt, "the reply is not a Sketchcar hub's"};
  }
  FrameReply out{static_cast<Outcome>(in.outcome()),
                 in.epoch(),
                 in.sequence(),
                 in.message(),
                 in.least_epoch(),
                 in.plan()};
  for (const frames::Holding& holding : in.holdings()) {
    ASSIGN_OR_RETURN(out.holdings[static_cast<std::uint64_t>(holding.stream_id())],
                     read_times(holding.final_units()));
  }
  return out;
}

void write_profile(const StreamProfile& profile, frames::Profile& out) {
  out.set_groups(profile.groups);
  out.set_l1(profile.l1);
  out.set_l2(profile.l2);
  out.set_smallest(profile.smallest);
}

StreamProfile read_profile(const frames::Profile& in) {
  return {in.groups(), in.l1(), in.l2(), in.smallest()};
}

void append_cell(std::string& cells, std::size_t& previous_row, std::size_t row, std::string_view delta) {
  append_varint(cells, row - previous_row);
  append_text(cells, delta);
  previous_row = row;
}

Status for_each_cell(std::string_view cells,
                     const std::function<Status(std::size_t, std::string_view)>& visit) {
  std::size_t row = 0;
  for (ByteReader in(cells); in.remaining() > 0;) {
    row += in.varint();
    const std::string_view delta = read_text(in);
    if (!in.ok()) return corrupt("a cell that is cut short");
    RETURN_IF_ERROR(visit(row, delta));
  }
  return {};
}

}  // namespace sketchcar
