#include "precompute/manifest/manifest_records.h"

#include "precompute/blocks/section.h"

namespace sketchcar {
namespace {

using SectionRecords = google::protobuf::RepeatedPtrField<manifest::Section>;

void encode_parts(const std::vector<Part>& parts, SectionRecords& records, BlocksByNumber& blocks) {
  for (const Part& part : parts) {
    const BlockSection* const section = BlockSection::of(part);
    if (section == nullptr) continue;
    const section::Location& place = section->place();
    blocks.emplace(section->block()->number, section->block());
    manifest::Section& record = *records.Add();
    record.set_block(section->block()->number);
    record.set_offset(place.offset);
    record.set_size(place.size.bytes);
    record.set_index_offset(place.index_offset);
    record.set_index_checksum(place.index_checksum);
    record.set_series(place.size.series);
    record.set_samples(place.size.samples);
    record.set_longest(place.size.longest);
    record.set_interval(place.interval);
    record.set_first(place.size.span.first);
    record.set_last(place.size.span.last);
    record.set_live_share(static_cast<float>(part.live_share));
    encode_times(part.visible, *record.mutable_visible());
  }
}

Result<std::vector<Part>> decode_parts(const SectionRecords& records,
                                       const std::shared_ptr<const PaneLayout>& layout, BlockFolder& folder,
                                       BlocksByNumber& blocks) {
  std::vector<Part> parts;
  for (const manifest::Section& record : records) {
    if (!kAllTime.contains(record.first()) || !kAllTime.contains(record.last()) || record.interval() < 0 ||
        record.interval() > kEndOfTime || !(record.live_share() >= 0 && record.live_share() <= 1)) {
      return Error{ErrorCode::kCorrupt, "it holds an invalid section"};
    }
    if (!blocks.contains(record.block())) {
      ASSIGN_OR_RETURN(blocks[record.block()], folder.open(record.block()));
    }
    const section::Location place{
        record.offset(),
        record.index_offset(),
        record.index_checksum(),
        {record.series(), record.samples(), record.longest(), record.size(), {record.first(), record.last()}},
        record.interval()};
    ASSIGN_OR_RETURN(TimeSet visible, decode_times(record.visible()));
    parts.push_back(
        {std::make_shared<BlockSection>(blocks[record.block()], place, layout, BlockSection::Origin::kFound),
         std::move(visible), record.live_share()});
  }
  return parts;
}

}  // namespace

void encode_times(const TimeSet& times, google::protobuf::RepeatedField<std::int64_t>& bounds) {
  for (const TimeRange range : times.ranges()) {
    bounds.Add(range.first);
    bounds.Add(range.last);
  }
}

void encode_stream(const SavedStream& stream, manifest::Header& header) {
  header.set_is_live(stream.position.is_live);
  header.set_has_lost_requests(stream.position.has_lost_requests);
  header.set_front(stream.position.front);
  header.set_highest(stream.position.highest);
  header.set_horizon(stream.position.horizon);
  header.set_resumed_at(stream.resumed_at);
  header.set_derived_until(stream.derived_until);
}

void encode_metric(const SavedMetric& metric, manifest::Metric& record, BlocksByNumber& blocks) {
  record.set_name(metric.name);
  encode_times(metric.held, *record.mutable_held());
  encode_parts(metric.samples, *record.mutable_samples(), blocks);
  if (metric.layout) {
    const PanePlan& plan = metric.layout->plan();
    record.mutable_pane_lengths()->Add(plan.lengths.begin(), plan.lengths.end());
    record.set_pane_parts(plan.parts);
    record.set_pane_sketch_alpha(plan.sketch_alpha);
    encode_parts(metric.panes, *record.mutable_panes(), blocks);
  }
  if (metric.asking.at > kStartOfTime) record.set_asked_at(metric.asking.at);
  if (metric.asking.reach > 0) record.set_asked_reach(metric.asking.reach);
  if (metric.evicted_until > kStartOfTime) record.set_evicted_until(metric.evicted_until);
  if (metric.has_histograms) record.set_has_histograms(true);
  if (!metric.queue_starts.empty()) {
    record.add_queue_starts(metric.queue_starts.first);
    record.add_queue_starts(metric.queue_starts.last);
  }
}

Result<SavedMetric> decode_metric(const manifest::Metric& record, BlockFolder& folder,
                                  BlocksByNumber& blocks) {
  const auto as_time = [](bool is_set, Millis time) {
    return is_set ? std::clamp(time, kStartOfTime, kEndOfTime) : kStartOfTime;
  };
  SavedMetric metric{.name = record.name(),
                     .asking = {.at = as_time(record.has_asked_at(), record.asked_at()),
                                .reach = std::clamp<Millis>(record.asked_reach(), 0, kEndOfTime)},
                     .evicted_until = as_time(record.has_evicted_until(), record.evicted_until()),
                     .has_histograms = record.has_histograms()};
  ASSIGN_OR_RETURN(metric.held, decode_times(record.held()));
  ASSIGN_OR_RETURN(const TimeSet queue_starts, decode_times(record.queue_starts()));
  if (!queue_starts.empty()) metric.queue_starts = queue_starts.ranges().front();
  ASSIGN_OR_RETURN(metric.samples, decode_parts(record.samples(), nullptr, folder, blocks));
  ASSIGN_OR_RETURN(metric.layout, decode_layout({{record.pane_lengths().begin(), record.pane_lengths().end()},
                                                 static_cast<SummaryParts>(record.pane_parts()),
                                                 record.pane_sketch_alpha()}));
  if (!metric.layout) return metric;
  ASSIGN_OR_RETURN(metric.panes, decode_parts(record.panes(), metric.layout, folder, blocks));
  return metric;
}

}  // namespace sketchcar
