// Rows straight from samples.

#include "precompute/chunks/chunk.h"
#include "precompute/reading/row_reader.h"

namespace sketchcar {
namespace {

/// Many samples lie between the windows, so each is read by itself.
bool are_far_apart(const Windows& windows, Millis interval) {
  return windows.ends.step > windows.length + interval * Millis{Chunk::kSamplesPerSeek};
}

/// So many windows are computed at once, which bounds the memory for a long range.
std::size_t steps_per_slice(const Windows& windows, Millis interval) {
  constexpr Millis kSamplesPerSlice = 6 * 1024;
  const Millis length = std::max(kSamplesPerSlice * interval, 2 * windows.length);
  const Millis steps = length / (are_far_apart(windows, interval) ? windows.length + 1 : windows.ends.step);
  return std::clamp<std::size_t>(static_cast<std::size_t>(steps), 1, windows.ends.count);
}

class SampleReader final : public RowReader {
 public:
  SampleReader(const SeriesRead& request, const Selection& selection, Millis interval)
      : function_(request.function),
        windows_(request.windows),
        selection_(selection),
        are_far_apart_(are_far_apart(windows_, interval)),
        steps_per_slice_(steps_per_slice(windows_, interval)) {
    samples_.reserve(std::min(samples_held_by_reader(windows_, interval), kMostReserved) +
                     2 * Chunk::kMaxSamples);
  }

  std::size_t read(std::size_t first, std::span<EstimateRow> rows) override {
    for (std::size_t step = 0; step < windows_.ends.count; step += steps_per_slice_) {
      const Windows slice = windows_.slice(step, steps_per_slice_);
      selection_.prefetch(first, rows.size(), are_far_apart_ ? slice.at(0) : slice.span(), Reading::kSamples);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::span<double> out = rows[i].overwrite().subspan(step, slice.ends.count);
        const bool has_same_times = read_samples(first + i, slice);
        if (samples_.size() == 0) {
          std::ranges::fill(out, absent_value());
          continue;
        }
        if (!has_same_times || placed_.ends.start != slice.ends.start) place(slice);
        function_.over_placed(decode(), placed_, out);
      }
    }
    return rows.size();
  }

 private:
  /// Returns whether their times are those of the series before.
  bool read_samples(std::size_t series, const Windows& slice) {
    samples_.start_series();
    bool may_be_stale = !are_far_apart_ && selection_.read_sharing(series, slice.span(), samples_);
    for (std::size_t step = 0; are_far_apart_ && step < slice.ends.count; ++step)
      may_be_stale |= selection_.read_sharing(series, slice.at(step), samples_);
    return samples_.finish_series(may_be_stale && !function_.reads_stale_markers);
  }

  void place(const Windows& slice) {
    // One value by itself takes as long as this many in a run.
    constexpr std::size_t kValuesPerPick = 6;
    if (const std::optional<BrokenLine> line = samples_.line()) {
      function_.reads_only_newest ? placed_.place_newest(slice, *line) : placed_.place(slice, *line);
    } else {
      placed_.place(slice, samples_.times());
    }
    wanted_.clear();
    const auto is_few = [&](std::size_t values) { return values * kValuesPerPick < samples_.size(); };
    if (function_.values_read == ValuesRead::kAll || !is_few(slice.ends.count)) return;
    function_.list_values_read(placed_, wanted_);
    wanted_.push_back(SeriesColumns::kLastIndex);
    if (!is_few(wanted_.size())) wanted_.clear();
  }

  SampleSpan decode() {
    if (function_.reads_times) samples_.times();
    const bool minds_falls = function_.values_read == ValuesRead::kOuterOfRising;
    if (!wanted_.empty() && !(minds_falls && samples_.may_fall_in_a_chunk())) {
      const SampleSpan picked = samples_.decode_at(wanted_.data());
      if (picked.never_falls || !minds_falls) return picked;
    }
    return samples_.decode();
  }

  static constexpr std::size_t kMostReserved = 30 * 1024;

  const WindowFunction& function_;
  const Windows windows_;
  const Selection& selection_;
  const bool are_far_apart_;
  const std::size_t steps_per_slice_;
  SeriesColumns samples_;
  PlacedWindows placed_;
  std::vector<std::uint32_t> wanted_;  // The values that the function reads, if they are few.
};

}  // namespace

std::unique_ptr<RowReader> make_sample_reader(const SeriesRead& request, const Selection& selection,
                                              Millis interval) {
  return std::make_unique<SampleReader>(request, selection, interval);
}

std::size_t samples_held_by_reader(const Windows& windows, Millis interval) {
  const Millis stride = are_far_apart(windows, interval) ? windows.length : windows.ends.step;
  return static_cast<std::size_t>(
      (static_cast<Millis>(steps_per_slice(windows, interval) - 1) * stride + windows.length) / interval);
}

}  // namespace sketchcar
