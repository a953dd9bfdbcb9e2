#include "sidecar/cli/doctor_sample.h"

#include <algorithm>

#include "precompute/blocks/section_writer.h"
#include "precompute/head/open_chunk.h"
#include "precompute/histogram_components.h"
#include "precompute/maintenance/cutting.h"
#include "sidecar/backfill/remote_read.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostSeriesRead = 300;
constexpr std::size_t kMostSamplesRead = 200'000;
constexpr std::size_t kSmallMetricsRead = 30;

/// Keeps the first series of a metric, and then ends the read.
class FirstSeries final : public SeriesSink {
 public:
  Status read(HttpClient& upstream, const std::string& metric, TimeRange range,
              const ExternalLabels& external_labels) {
    const ReadQuery query{{Selector{{Matcher::equal(std::string(kNameLabel), metric)}}}, range};
    const Result<ReadMode> mode = remote_read(upstream, query, ReadMode::kChunks, external_labels, *this);
    return mode.ok() || is_cut_ ? Status() : mode.error();
  }

  bool is_cut() const { return is_cut_; }

  Footprint footprint(TimeRange range) const {
    BlockFolder in_memory("");
    BlockWriter block(in_memory);
    SectionWriter section(block);
    Footprint footprint;
    double ended = 0;
    for (const auto& [labels, buffer] : series_) {
      const SampleSpan samples = buffer.span();
      section.add_samples(labels, samples);
      OpenChunk open;
      open.insert(samples.slice(0, std::min(samples.size(), kHeadSamplesPerSeries)));
      footprint.open_bytes += static_cast<double>(open.memory_bytes());
      ++(is_component(labels) ? footprint.components : footprint.series);
      if (is_stale(samples.values.back())) ++ended;
    }
    if (series_.empty()) return footprint;
    const section::Location written = section.finish();
    footprint.index_bytes = static_cast<double>(written.size.bytes - written.index_offset);
    // Each series that ends is taken to make way for another, which needs a place in the index.
    const double growth = static_cast<double>(written.index_offset) +
                          footprint.index_bytes * ended / static_cast<double>(series_.size());
    footprint.bytes_per_day = growth * kDay / static_cast<double>(range.length());
    footprint.sampled_series = static_cast<std::size_t>(footprint.series);
    return footprint;
  }

  Status take_samples(const Labels& labels, SampleSpan samples) override {
    if (samples.empty()) return {};
    const Labels own = labels.with(kNameLabel, "");
    const bool is_full = series_.size() >= kMostSeriesRead || samples_ >= kMostSamplesRead;
    is_cut_ = is_full && !awaits_series_ && !series_.contains(own);
    if (is_cut_) return Error{ErrorCode::kTooLarge, "the sample is large enough"};
    awaits_series_ = is_component(own);
    SampleBuffer& kept = series_[own];
    kept.append(kept.size() == 0 ? samples : samples.within({kept.span().times.back() + 1, kEndOfTime}));
    samples_ += samples.size();
    return {};
  }
  Status check_still_wanted() override { return {}; }

 private:
  std::map<Labels, SampleBuffer> series_;
  std::size_t samples_ = 0;
  bool awaits_series_ = false;  // Only its components have come.
  bool is_cut_ = false;
};

/// Adds `part` to `total` as if it had `series` series.
void add_scaled(Footprint& total, const Footprint& part, double series) {
  if (part.series == 0) return;
  for (const auto measure : {&Footprint::series, &Footprint::components, &Footprint::index_bytes,
                             &Footprint::bytes_per_day, &Footprint::open_bytes}) {
    total.*measure += part.*measure * series / part.series;
  }
  total.sampled_series += part.sampled_series;
}

}  // namespace

// The largest metrics each stand for themselves, and an even spread of the others for all the rest.
Result<Footprint> measure_footprint(HttpClient& upstream, const HeadStats& head,
                                    const std::vector<std::string>& metrics, std::size_t left_out,
                                    const ExternalLabels& external_labels) {
  const TimeRange range = head.span;  // The counts of series are of all this time, ended ones included.
  Footprint total;
  double other_series = head.series;
  for (const auto& [metric, series] : head.largest) {
    other_series -= series;
    if (!std::ranges::binary_search(metrics, metric)) {
      if (left_out > 0) --left_out;
      continue;
    }
    FirstSeries sample;
    RETURN_IF_ERROR(sample.read(upstream, metric, range, external_labels));
    const Footprint part = sample.footprint(range);
    add_scaled(total, part, sample.is_cut() ? series : part.series);
  }

  std::vector<std::string> others = metrics;
  std::erase_if(others, [&](const std::string& metric) { return head.largest.contains(metric); });
  const std::size_t count = std::min(others.size(), kSmallMetricsRead);
  if (count == 0) return total;
  other_series *= static_cast<double>(others.size()) / static_cast<double>(others.size() + left_out);
  Footprint spread;
  bool is_whole = count == others.size();
  for (std::size_t index = 0; index < count; ++index) {
    FirstSeries sample;
    RETURN_IF_ERROR(sample.read(upstream, others[index * others.size() / count], range, external_labels));
    const Footprint part = sample.footprint(range);
    add_scaled(spread, part, part.series);
    is_whole = is_whole && !sample.is_cut();
  }
  add_scaled(total, spread, is_whole ? spread.series : std::max(other_series, spread.series));
  return total;
}

Status try_remote_read(HttpClient& upstream, Millis now) {
  return FirstSeries().read(upstream, "sketchcar_doctor_probe", {now, now}, {});
}

}  // namespace sketchcar
