#include "precompute/global/frame.h"

#include <xxhash.h>
#include <zstd.h>

#include "precompute/files/message.h"
#include "precompute/sketches/packing.h"

namespace sketchcar {
namespace {

// The field numbers of frames.proto.
namespace frame {
enum : std::uint32_t { kVersion = 2, kEdgeId, kInstance, kEpoch, kSequence, kPlanId, kRole, kPayload };
}
namespace batch {
enum : std::uint32_t { kFront = 1, kHighest, kUntil, kExternalLabels, kSlots, kSections };
}
namespace section {
enum : std::uint32_t { kSlot = 1, kFirstRow, kRows, kWithdrawn, kBlocks, kProfile, kOrigins, kEarlier };
}
namespace reply {
enum : std::uint32_t { kOutcome = 1, kEpoch, kSequence, kMessage, kLeastEpoch, kPlan, kHoldings };
}

constexpr std::int64_t kVersion = 1;
constexpr char kChecksumTag = 0x09;
constexpr std::size_t kChecksumBytes = 1 + sizeof(std::uint64_t);
constexpr std::int64_t kFinalFlag = 1;
constexpr std::int64_t kDeltaFlag = 2;

Error corrupt(std::string_view what) { return make_error(ErrorCode::kCorrupt, "a frame has {}", what); }
bool is_time(std::int64_t time) { return kStartOfTime <= time && time <= kEndOfTime; }
std::int64_t as_signed(std::uint64_t number) { return static_cast<std::int64_t>(number); }

void write_times(MessageWriter& out, std::uint32_t field, const TimeSet& times) {
  for (const TimeRange range : times.ranges()) out.integer(field, range.first).integer(field, range.last);
}

Result<TimeSet> read_times(const Message& in, std::uint32_t field) {
  const std::vector<std::int64_t> bounds = in.all_integers(field);
  if (bounds.size() % 2 != 0 || !std::ranges::all_of(bounds, is_time) || !std::ranges::is_sorted(bounds)) {
    return corrupt("an impossible range of times");
  }
  TimeSet times;
  for (std::size_t i = 0; i < bounds.size(); i += 2) times.add({bounds[i], bounds[i + 1]});
  return times;
}

void write_origins(MessageWriter& out, std::uint32_t field, std::span<const std::uint64_t> origins) {
  std::string bytes;
  append_raw(bytes, origins);
  if (!bytes.empty()) out.bytes(field, bytes);
}

Result<std::vector<std::uint64_t>> read_origins(std::string_view bytes) {
  if (bytes.size() % sizeof(std::uint64_t) != 0) return corrupt("an origin that is cut short");
  std::vector<std::uint64_t> origins;
  for (; !bytes.empty(); bytes.remove_prefix(sizeof(std::uint64_t)))
    origins.push_back(load_raw<std::uint64_t>(bytes.data()));
  return origins;
}

Result<Labels> read_row(const Message& in) {
  const std::vector<std::string_view> texts = in.all_bytes(1);
  std::vector<Label> labels;
  for (std::size_t i = 0; i < texts.size(); i += 2) {
    if (i + 1 == texts.size() || (i > 0 && texts[i] <= texts[i - 2])) return corrupt("labels out of order");
    labels.push_back({texts[i], texts[i + 1]});
  }
  return Labels(labels);
}

MessageWriter write_section(const BatchSection& from) {
  MessageWriter out;
  out.integer(section::kSlot, as_signed(from.slot)).integer(section::kFirstRow, as_signed(from.first_row));
  for (const Labels& labels : from.rows) {
    MessageWriter row;
    for (const Label& label : labels.all()) row.bytes(1, label.name).bytes(1, label.value);
    out.message(section::kRows, row);
  }
  write_times(out, section::kWithdrawn, from.withdrawn);
  for (const Block& block : from.blocks) {
    const std::int64_t flags = (block.is_final ? kFinalFlag : 0) | (block.is_delta ? kDeltaFlag : 0);
    out.message(section::kBlocks,
                MessageWriter().integer(1, block.time).integer(2, flags).bytes(3, block.cells));
  }
  if (const auto& profile = from.profile) {
    out.message(section::kProfile, MessageWriter()
                                       .real(1, profile->groups)
                                       .real(2, profile->l1)
                                       .real(3, profile->l2)
                                       .real(4, profile->smallest));
  }
  write_origins(out, section::kOrigins, from.origins);
  for (const Roster& roster : from.earlier) {
    MessageWriter one;
    write_origins(one, 1, roster.origins);
    write_times(one, 2, roster.units);
    out.message(section::kEarlier, one);
  }
  return out;
}

Result<BatchSection> read_section(const Message& in) {
  BatchSection to{.slot = static_cast<std::size_t>(in.integer(section::kSlot)),
                  .first_row = static_cast<std::size_t>(in.integer(section::kFirstRow))};
  for (const std::string_view bytes : in.all_bytes(section::kRows)) {
    ASSIGN_OR_RETURN(const Message row, Message::parse(bytes));
    ASSIGN_OR_RETURN(to.rows.emplace_back(), read_row(row));
  }
  ASSIGN_OR_RETURN(to.withdrawn, read_times(in, section::kWithdrawn));
  for (const std::string_view bytes : in.all_bytes(section::kBlocks)) {
    ASSIGN_OR_RETURN(const Message block, Message::parse(bytes));
    if (!is_time(block.integer(1))) return corrupt("an impossible time");
    to.blocks.push_back({block.integer(1), (block.integer(2) & kFinalFlag) != 0,
                         (block.integer(2) & kDeltaFlag) != 0, std::string(block.bytes(3))});
  }
  if (in.has(section::kProfile)) {
    ASSIGN_OR_RETURN(const Message profile, Message::parse(in.bytes(section::kProfile)));
    to.profile = {profile.real(1), profile.real(2), profile.real(3), profile.real(4)};
  }
  ASSIGN_OR_RETURN(to.origins, read_origins(in.bytes(section::kOrigins)));
  ASSIGN_OR_RETURN(const std::vector<Message> earlier, in.all_messages(section::kEarlier));
  for (const Message& one : earlier) {
    Roster& roster = to.earlier.emplace_back();
    ASSIGN_OR_RETURN(roster.origins, read_origins(one.bytes(1)));
    ASSIGN_OR_RETURN(roster.units, read_times(one, 2));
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
  MessageWriter out;
  out.integer(batch::kFront, times.front).integer(batch::kHighest, times.highest - times.front);
  out.integer(batch::kUntil, times.until - times.front);
  for (const std::string& name : external_labels) out.bytes(batch::kExternalLabels, name);
  for (const Slot& slot : slots) {
    out.message(batch::kSlots, MessageWriter().integer(1, as_signed(slot.stream)).real(2, slot.epsilon));
  }
  for (const BatchSection& one : sections) out.message(batch::kSections, write_section(one));
  return compressed(out.encoded());
}

Result<Batch> Batch::decode(std::string_view bytes, std::size_t max_decoded_bytes) {
  ASSIGN_OR_RETURN(const std::string encoded, decompressed(bytes, max_decoded_bytes));
  ASSIGN_OR_RETURN(const Message in, Message::parse(encoded));
  const Millis front = in.integer(batch::kFront);
  if (!is_time(front) || !is_time(in.integer(batch::kHighest) / 2) ||
      !is_time(in.integer(batch::kUntil) / 2)) {
    return corrupt("an impossible time");
  }
  Batch out{.times = {front, front + in.integer(batch::kHighest), front + in.integer(batch::kUntil)}};
  for (const std::string_view name : in.all_bytes(batch::kExternalLabels))
    out.external_labels.emplace_back(name);
  for (const std::string_view one : in.all_bytes(batch::kSlots)) {
    ASSIGN_OR_RETURN(const Message slot, Message::parse(one));
    if (!(slot.real(2) >= 0 && slot.real(2) < 1)) return corrupt("an impossible epsilon");
    out.slots.push_back({static_cast<std::uint64_t>(slot.integer(1)), slot.real(2)});
  }
  for (const std::string_view one : in.all_bytes(batch::kSections)) {
    ASSIGN_OR_RETURN(const Message message, Message::parse(one));
    ASSIGN_OR_RETURN(out.sections.emplace_back(), read_section(message));
  }
  return out;
}

std::string Frame::encode() const {
  MessageWriter out;
  out.integer(frame::kVersion, kVersion)
      .bytes(frame::kEdgeId, edge_id)
      .integer(frame::kInstance, position.instance);
  out.integer(frame::kEpoch, position.epoch).integer(frame::kSequence, position.sequence);
  out.integer(frame::kPlanId, as_signed(plan_id)).integer(frame::kRole, static_cast<int>(role));
  const std::string& body = out.bytes(frame::kPayload, payload).encoded();
  std::string bytes(1, kChecksumTag);
  append_raw(bytes, std::uint64_t{XXH3_64bits(body.data(), body.size())});
  return bytes + body;
}

Result<Frame> Frame::decode(std::string_view bytes) {
  if (bytes.size() < kChecksumBytes || bytes[0] != kChecksumTag) return corrupt("no checksum");
  const std::string_view body = bytes.substr(kChecksumBytes);
  if (load_raw<std::uint64_t>(bytes.data() + 1) != XXH3_64bits(body.data(), body.size())) {
    return corrupt("a wrong checksum");
  }
  ASSIGN_OR_RETURN(const Message in, Message::parse(body));
  if (in.integer(frame::kVersion) != kVersion) {
    return make_error(ErrorCode::kUnsupported,
                      "this hub reads frames of version {}, not {}; upgrade hubs first", kVersion,
                      in.integer(frame::kVersion));
  }
  const std::int64_t role = in.integer(frame::kRole);
  if (role < 0 || role > static_cast<int>(Role::kCheckpoint) || !is_time(in.integer(frame::kEpoch)) ||
      !is_time(in.integer(frame::kSequence))) {
    return corrupt("an impossible role or position");
  }
  return Frame{std::string(in.bytes(frame::kEdgeId)),
               {in.integer(frame::kInstance), in.integer(frame::kEpoch), in.integer(frame::kSequence)},
               static_cast<std::uint64_t>(in.integer(frame::kPlanId)),
               static_cast<Role>(role),
               std::string(in.bytes(frame::kPayload))};
}

std::string FrameReply::encode() const {
  MessageWriter out;
  out.integer(reply::kOutcome, static_cast<int>(outcome))
      .integer(reply::kEpoch, epoch)
      .integer(reply::kSequence, sequence);
  out.bytes(reply::kMessage, message).integer(reply::kLeastEpoch, least_epoch).bytes(reply::kPlan, plan);
  for (const auto& [stream, units] : holdings) {
    MessageWriter holding;
    write_times(holding.integer(1, as_signed(stream)), 2, units);
    out.message(reply::kHoldings, holding);
  }
  return out.encoded();
}

Result<FrameReply> FrameReply::decode(std::string_view bytes) {
  ASSIGN_OR_RETURN(const Message in, Message::parse(bytes));
  const std::int64_t outcome = in.integer(reply::kOutcome);
  if (!in.has(reply::kOutcome) || outcome < 0 || outcome > static_cast<int>(Outcome::kRefused) ||
      !is_time(in.integer(reply::kLeastEpoch))) {
    return Error{ErrorCode::kCorrupt, "the reply is not a Sketchcar hub's"};
  }
  FrameReply out{static_cast<Outcome>(outcome),  in.integer(reply::kEpoch),
                 in.integer(reply::kSequence),   std::string(in.bytes(reply::kMessage)),
                 in.integer(reply::kLeastEpoch), std::string(in.bytes(reply::kPlan))};
  for (const std::string_view one : in.all_bytes(reply::kHoldings)) {
    ASSIGN_OR_RETURN(const Message holding, Message::parse(one));
    ASSIGN_OR_RETURN(out.holdings[static_cast<std::uint64_t>(holding.integer(1))], read_times(holding, 2));
  }
  return out;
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
