#include "precompute/manifest/released_snapshot.h"

#include <algorithm>

#include "precompute/blocks/section.h"
#include "precompute/blocks/section_writer.h"
#include "precompute/chunks/value_codec.h"
#include "precompute/files/parse_message.h"
#include "precompute/files/record_file.h"
#include "precompute/manifest/released_snapshot.pb.h"
#include "precompute/manifest/tables_file.h"

namespace sketchcar {
namespace {

constexpr FileKind kSnapshot{"Sketchcar snapshot", 2};

Error corrupt(std::string why) { return {ErrorCode::kCorrupt, std::move(why)}; }

/// A snapshot's origin began with the URL of upstream, which says nothing of its data.
std::string without_url(const std::string& origin) {
  if (!origin.starts_with("upstream ")) return origin;
  return "an upstream" + origin.substr(std::min(origin.find(", "), origin.size()));
}

/// A chunk was its number of samples, as a byte or past 255 as a zero and a varint, then its times and
/// values.
Status append_chunk(std::string bytes, SampleBuffer& out) {
  bytes.append(kSpareBytes, '\0');
  ByteReader in(std::string_view(bytes).substr(0, bytes.size() - kSpareBytes));
  const std::size_t small = in.byte();
  const std::size_t count = small != 0 ? small : in.varint();
  if (count == 0 || count > kMaxPackedWords) return corrupt("a chunk is malformed");
  const std::size_t at = out.size();
  out.resize(at + count + kSpareWords);
  read_column(in, WordSlice::whole(count), reinterpret_cast<std::uint64_t*>(out.times() + at));
  read_values(in, WordSlice::whole(count), out.values() + at);
  out.resize(at + count);
  return in.ok() && in.remaining() == 0 ? Status() : corrupt("a chunk is malformed");
}

Result<SampleSpan> decode_samples(const snapshot::Series& series, SampleBuffer& buffer) {
  buffer.clear();
  for (const std::string& chunk : series.chunks()) RETURN_IF_ERROR(append_chunk(chunk, buffer));
  const std::span<const Millis> times = buffer.span().times;
  if (std::ranges::adjacent_find(times, std::greater_equal()) != times.end() ||
      (!times.empty() && !(kAllTime.contains(times.front()) && kAllTime.contains(times.back())))) {
    return corrupt("a chunk's times are out of order or out of range");
  }
  return buffer.span();
}

/// The coarser levels are made again from the finest.
Status decode_panes(const snapshot::PaneRun& run, const PaneLayout& layout, PaneEncoder& out) {
  const std::size_t count = run.records().size() / layout.record_bytes();
  const Millis length = layout.length(0);
  if (run.records().size() % layout.record_bytes() != 0 ||
      static_cast<std::size_t>(run.sketches_size()) != (layout.has_sketches() ? count : 0) ||
      (count > 0 && (run.first() <= kStartOfTime / length ||
                     run.first() >= kEndOfTime / length - static_cast<Millis>(count)))) {
    return corrupt("it holds invalid panes");
  }
  const std::optional<DDSketch> checker =
      layout.has_sketches() ? std::optional(DDSketch(layout.plan().sketch_alpha)) : std::nullopt;
  Pane pane;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t index = run.first() + static_cast<std::int64_t>(i);
    const std::string_view sketch = checker ? std::string_view(run.sketches(static_cast<int>(i))) : "";
    if (checker && !sketch.empty()) RETURN_IF_ERROR(checker->check_packed(sketch));
    layout.unpack(run.records().data() + i * layout.record_bytes(), index * length, pane);
    out.add(index, pane, sketch);
  }
  return {};
}

class SnapshotReader {
 public:
  SnapshotReader(Catalog& catalog, std::string_view origin)
      : catalog_(catalog), origin_(origin), sample_block_(catalog.blocks), pane_block_(catalog.blocks) {}

  Status take(std::string_view bytes) {
    ASSIGN_OR_RETURN(const auto record, parse_message<snapshot::Record>(bytes));
    if (has_coverage_ || record.has_header() == tables_.has_value())
      return corrupt("its records are out of order");
    switch (record.content_case()) {
      case snapshot::Record::kHeader: return take_header(record.header());
      case snapshot::Record::kMetric: return take_metric(record.metric());
      case snapshot::Record::kSeries: return take_series(record.series());
      case snapshot::Record::kTable: tables_.value().start_table(record.table().identity()); break;
      case snapshot::Record::kRow: return tables_.value().add_row(record.row());
      case snapshot::Record::kCoverage: return take_coverage(record.coverage());
      case snapshot::Record::CONTENT_NOT_SET: break;
    }
    return {};
  }

  Result<SavedState> finish() {
    if (!has_coverage_) return corrupt("it does not say what it covers");
    ASSIGN_OR_RETURN(const auto sample_block, sample_block_.finish());
    ASSIGN_OR_RETURN(const auto pane_block, pane_block_.finish());
    for (auto& [name, read] : metrics_) {
      SavedMetric& metric = saved_.metrics.emplace_back(name, read.held);
      constexpr auto kOrigin = BlockSection::Origin::kJustWritten;
      metric.samples = {{std::make_shared<BlockSection>(sample_block, read.samples, nullptr, kOrigin),
                         TimeSet(read.samples.size.span)}};
      metric.layout = read.layout;
      if (read.layout)
        metric.panes = {
            {std::make_shared<BlockSection>(pane_block, read.panes, read.layout, kOrigin), read.pane_times}};
    }
    return std::move(saved_);
  }

 private:
  struct ReadMetric {
    std::shared_ptr<const PaneLayout> layout;
    section::Location samples;
    section::Location panes;
    TimeSet held;
    TimeSet pane_times;
  };

  Status take_header(const snapshot::Header& header) {
    if (without_url(header.origin()) != origin_)
      return make_error(ErrorCode::kUnsupported, "it was saved with {}, and now there is {}", header.origin(),
                        origin_);
    ASSIGN_OR_RETURN(saved_.stream, decode_stream(header));
    saved_.log_segment = header.log_segment();
    tables_.emplace(catalog_, header.dialect());
    return {};
  }

  Status take_metric(const snapshot::Metric& saved) {
    finish_metric();
    if (saved.name().empty() || metrics_.contains(saved.name())) return corrupt("it holds an invalid metric");
    current_ = &*metrics_.try_emplace(saved.name()).first;
    ASSIGN_OR_RETURN(current_->second.layout,
                     decode_layout({{saved.pane_lengths().begin(), saved.pane_lengths().end()},
                                    static_cast<SummaryParts>(saved.pane_parts()),
                                    saved.pane_sketch_alpha()}));
    samples_.emplace(sample_block_);
    panes_.emplace(pane_block_);
    return {};
  }

  Status take_series(const snapshot::Series& saved) {
    ASSIGN_OR_RETURN(const Labels labels, decode_labels(saved.labels()));
    if (!samples_ || !panes_ || labels.metric_name() != current_->first)
      return corrupt("a series is under the wrong metric");
    if (samples_->has(labels) || panes_->has(labels)) return corrupt("it holds a series twice");
    ASSIGN_OR_RETURN(const SampleSpan samples, decode_samples(saved, buffer_));
    samples_->add_samples(labels, samples);
    const PaneLayout* const layout = current_->second.layout.get();
    if (layout == nullptr || saved.panes().empty()) return {};
    PaneEncoder encoder(*layout);
    RETURN_IF_ERROR(decode_panes(saved.panes(0), *layout, encoder));
    panes_->add_panes(labels, encoder);
    return {};
  }

  void finish_metric() {
    if (samples_) current_->second.samples = samples_->finish();
    if (panes_) current_->second.panes = panes_->finish();
    samples_.reset();
    panes_.reset();
  }

  Status take_coverage(const snapshot::Coverage& coverage) {
    finish_metric();
    for (const snapshot::Covered& covered : coverage.metrics()) {
      const auto found = metrics_.find(covered.name());
      if (found == metrics_.end()) continue;
      ReadMetric& metric = found->second;
      if (covered.times_size() < (metric.layout ? 2 : 1))
        return corrupt("a metric's coverage does not match its panes");
      ASSIGN_OR_RETURN(metric.held, decode_times(covered.times(0).bounds()));
      if (!metric.layout) continue;
      ASSIGN_OR_RETURN(const TimeSet panes, decode_times(covered.times(1).bounds()));
      for (const TimeRange range : panes.ranges()) metric.pane_times.add(metric.layout->inner(0, range));
    }
    for (const snapshot::Covered& covered : coverage.tables()) {
      if (covered.times_size() != 1) return corrupt("a table's coverage is invalid");
      ASSIGN_OR_RETURN(TimeSet points, decode_times(covered.times(0).bounds()));
      if (Table* table = tables_.value().find(covered.name()))
        saved_.tables.emplace_back(table, std::move(points));
    }
    has_coverage_ = true;
    return {};
  }

  Catalog& catalog_;
  const std::string_view origin_;
  BlockWriter sample_block_;
  BlockWriter pane_block_;
  SavedState saved_;
  std::optional<TableLoader> tables_;  // From the header on.
  bool has_coverage_ = false;

  std::map<std::string, ReadMetric> metrics_;
  std::pair<const std::string, ReadMetric>* current_ = nullptr;  // With the next two, while it is being read.
  std::optional<SectionWriter> samples_;
  std::optional<SectionWriter> panes_;
  SampleBuffer buffer_;
};

}  // namespace

Result<SavedState> read_released_snapshot(Catalog& catalog, const std::string& path,
                                          std::string_view origin) {
  SnapshotReader reader(catalog, origin);
  RETURN_IF_ERROR(
      read_records(path, kSnapshot, [&](std::string_view record) { return reader.take(record); }));
  return reader.finish();
}

}  // namespace sketchcar
