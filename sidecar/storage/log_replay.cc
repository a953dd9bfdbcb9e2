#include "sidecar/storage/log_replay.h"

#include "precompute/files/parse_message.h"
#include "sidecar/storage/log_format.h"
#include "sidecar/storage/write_log.pb.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

using namespace log_format;
using Found = RecordReader::Found;

struct SegmentFacts {
  bool is_of_this_boot = false;
  bool is_sealed = false;
  bool has_successor = false;
  bool is_damaged = false;
  bool has_lost_its_end = false;
};

HttpRequest take_request(log::Record& record) {
  HttpRequest request{.body = std::move(*record.mutable_body())};
  request.headers.add("Content-Type", record.content_type());
  request.headers.add("Content-Encoding", record.content_encoding());
  return request;
}

Result<SegmentFacts> replay_records(RecordReader& reader, const ReplaySink& sink) {
  SegmentFacts facts;
  for (Found found = reader.next(); found != Found::kEnd && found != Found::kTornEnd; found = reader.next()) {
    auto record = parse_message<log::Record>(found == Found::kRecord ? reader.record() : "");
    if (found != Found::kRecord || !record.ok() || !kAllTime.contains(record->received_at())) {
      facts.is_damaged = true;
      facts.has_lost_its_end = found == Found::kBadFrame;
      sink.note_loss();
      if (facts.has_lost_its_end) break;
    } else if (record->has_boot_id()) {
      facts.is_of_this_boot = !record->boot_id().empty() && record->boot_id() == boot_id();
    } else if (record->has_has_successor()) {
      facts.is_sealed = true;
      facts.has_successor = record->has_successor() != 0;
    } else if (!sink.take(take_request(*record), record->received_at())) {
      return Error{ErrorCode::kUnavailable, "the replay was ended early"};
    }
  }
  return facts;
}

/// Returns whether the segment says that another follows it.
Result<bool> replay_segment(const DataFolder& folder, std::int64_t number, const ReplaySink& sink,
                            LogEnd& end) {
  const std::string name = segment_name(number);
  Result<RecordReader> reader = RecordReader::open(folder.path_of(name), kSegment);
  if (!reader.ok()) {
    folder.keep_aside(name, reader.error().message);
    sink.note_loss();
    return false;
  }
  ASSIGN_OR_RETURN(const SegmentFacts facts, replay_records(*reader, sink));
  end.bytes += reader->offset();
  if (facts.is_damaged)
    folder.keep_aside(name, "some of its records are damaged, and their times are now a hole");
  if (facts.has_lost_its_end) return false;
  // A killed process loses at most a record that it had not acknowledged. A power cut loses more,
  // tracelessly.
  if (!facts.is_sealed && !facts.is_of_this_boot) {
    log_warning("the machine stopped while {} was being written, so the times at its end are now a hole",
                folder.path_of(name));
    sink.note_loss();
  } else if (!facts.has_successor) {
    end.unsealed[number] = reader->offset();
  }
  return facts.has_successor;
}

}  // namespace

Result<LogEnd> replay_log(const DataFolder& folder, std::int64_t first, bool must_exist,
                          const ReplaySink& sink) {
  ASSIGN_OR_RETURN(const std::vector<std::int64_t> numbers, list_segments(folder));
  LogEnd end{.next_segment = first};
  const auto note_missing = [&] {
    log_warning("{} is missing, and no block stands in for it, so its times are now a hole",
                folder.path_of(segment_name(end.next_segment)));
    sink.note_loss();
  };
  for (const std::int64_t number : numbers) {
    if (number < first) continue;
    if (number != end.next_segment) note_missing();
    ASSIGN_OR_RETURN(must_exist, replay_segment(folder, number, sink, end));
    end.next_segment = number + 1;
  }
  if (must_exist) {
    note_missing();
    ++end.next_segment;  // The gap in the numbers tells the next replay.
  }
  return end;
}

}  // namespace sketchcar
