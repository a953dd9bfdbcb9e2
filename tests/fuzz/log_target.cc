// The input is the segments of a write-ahead log, and damage to do to them. A replay invents nothing, owns up
// to what it loses, and leaves a log that can go on.

#include "precompute/files/parse_message.h"
#include "sidecar/storage/log_format.h"
#include "sidecar/storage/write_log.h"
#include "sidecar/storage/write_log.pb.h"
#include "sidecar/support/log.h"
#include "sidecar/write/receiver.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/precompute/store_rig.h"
#include "tests/sidecar/support.h"

namespace sketchcar::testing {
namespace {

using namespace log_format;

/// Each but the first applies to the segment in hand.
enum Tag : std::uint8_t {
  kNextSegment = 1,  // With 1, skips a number.
  kRecord,
  kPlainRecord,  // Its body is compressed first.
  kThisBoot,
  kFlipBit,
  kTear,  // Cuts the last frame short, as a kill does.
};

using Request = std::pair<Millis, std::string>;

struct Segment {
  std::int64_t number = kFirstSegment;
  std::string bytes = file_preamble(kSegment);
  std::vector<Request> requests;
  std::size_t last_frame_at = 0;
  bool is_request_last = false;

  void add(const std::string& record) {
    last_frame_at = bytes.size();
    append_frame(record, 0, bytes);
    const auto message = parse_message<log::Record>(record);
    is_request_last = message.ok() && !message->has_boot_id() && !message->has_has_successor();
    if (is_request_last) requests.emplace_back(message->received_at(), message->body());
  }

  void damage(const Part& part) {
    if (part.tag == kFlipBit && !bytes.empty()) {
      char& byte = bytes[part.number / 8 % bytes.size()];
      byte = static_cast<char>(byte ^ 1 << part.number % 8);
    } else if (part.tag == kTear && bytes.size() > last_frame_at) {
      bytes.resize(last_frame_at + part.number % (bytes.size() - last_frame_at));
      if (std::exchange(is_request_last, false)) requests.pop_back();  // It was never acknowledged.
    }
  }
};

std::string with_compressed_body(const std::string& record) {
  std::vector<Part> fields = split_parts(record).value_or(std::vector<Part>());
  for (Part& field : fields) {
    if (field.tag == log::Record::kBodyFieldNumber) field.bytes = wire::snappy(field.bytes);
  }
  return join_parts(fields);
}

std::string record_of_this_boot() {
  log::Record record;
  record.set_boot_id(boot_id());
  return record.SerializeAsString();
}

/// Returns the requests that were acknowledged.
std::vector<Request> write_segments(const DataFolder& folder, const std::vector<Part>& parts) {
  std::vector<Request> acknowledged;
  Segment segment;
  std::vector<Part> damage;
  const auto finish = [&] {
    for (const Part& part : std::exchange(damage, {})) segment.damage(part);
    write_whole(folder.path_of(segment_name(segment.number)), segment.bytes);
    acknowledged.insert(acknowledged.end(), segment.requests.begin(), segment.requests.end());
  };
  for (const Part& part : parts) {
    switch (part.tag) {
      case kNextSegment:
        finish();
        segment = {segment.number + (part.number == 1 ? 2 : 1)};
        break;
      case kRecord: segment.add(part.bytes); break;
      case kPlainRecord: segment.add(with_compressed_body(part.bytes)); break;
      case kThisBoot: segment.add(record_of_this_boot()); break;
      default: damage.push_back(part);
    }
  }
  finish();
  return acknowledged;
}

/// Replays the log into a store, as a process does when it starts.
struct Recovery {
  explicit Recovery(const DataFolder& folder) {
    StoreRig rig({.metrics = {{"level", kHour, PanePlan{{kMinute}, kAllParts}}},
                  .tables = {{parsed("sum(level)"), kMinute, 10 * kMinute}}});
    WriteReceiver receiver({.max_decoded_bytes = kMebibyte},
                           [&](const WriteBatch& batch) { return rig.store.write(batch); });
    const auto take = [&](const HttpRequest& request, Millis received_at) {
      requests.emplace_back(received_at, request.body);
      rig.now = received_at;
      receiver.receive(request);
      rig.store.maintain();
      return true;
    };
    const auto note_loss = [&] {
      has_hole = true;
      rig.store.note_lost_requests();
    };
    const Result<LogEnd> found = replay_log(folder, kFirstSegment, false, {take, note_loss});
    require_ok(found, "a replay ends");
    end = *found;
    rig.now = kEpoch;
    rig.store.maintain();
  }

  std::vector<Request> requests;
  bool has_hole = false;
  LogEnd end;
};

bool is_subsequence(const std::vector<Request>& some, const std::vector<Request>& all) {
  auto next = some.begin();
  for (const Request& request : all) next += next != some.end() && *next == request ? 1 : 0;
  return next == some.end();
}

bool run(std::string_view input) {
  const std::optional<std::vector<Part>> parts = split_parts(input);
  if (!parts) return false;
  set_log_level("off");
  const Result<DataFolder> folder = DataFolder::open(fresh_folder());
  require_ok(folder, "the folder opens");
  const std::vector<Request> acknowledged = write_segments(*folder, *parts);
  Recovery first(*folder);
  require(is_subsequence(first.requests, acknowledged), "a replay gives only what was written, in order");
  require(first.has_hole || first.requests == acknowledged, "a request is lost only with a hole");

  WriteLog log(*folder, first.end);
  require(log.append({.body = "later"}, kEpoch).ok() && log.close().ok(), "the log goes on");
  const Recovery second(*folder);
  first.requests.emplace_back(kEpoch, "later");
  require(second.requests == first.requests, "the next replay gives the same, and what came since");
  require(second.has_hole == first.has_hole, "a hole neither heals nor appears");
  return first.requests.size() > 1;
}

std::vector<std::string> seeds() {
  using wire::field;
  using wire::number;
  std::string example;
  for (const std::string& record : records_of("tests/integration/examples/log-1", kSegment))
    example += field(kRecord, record);
  const auto request = [](Millis time) {
    log::Record record;
    record.set_received_at(time);
    record.set_content_type("application/x-protobuf");
    record.set_content_encoding("snappy");
    record.set_body(
        wire::series({{kNameLabel, "level"}}, wire::sample(time - 80 * kSecond, 1) + wire::sample(time, 2)));
    return field(kPlainRecord, record.SerializeAsString());
  };
  const auto seal = [](int has_successor) {
    log::Record record;
    record.set_has_successor(has_successor);
    return field(kRecord, record.SerializeAsString());
  };
  const std::string start = number(kThisBoot, 0) + request(kEpoch) + request(kEpoch + kMinute);
  const std::string next = number(kNextSegment, 0) + number(kThisBoot, 0) + request(kEpoch + 3 * kMinute);
  return {example, start + number(kTear, 20), start + seal(1) + next + seal(0),
          start + number(kFlipBit, 1000) + next};
}

}  // namespace

const FuzzTarget kLogTarget{"log", true, run, seeds};

}  // namespace sketchcar::testing
