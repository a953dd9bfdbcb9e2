#include "benchmarks/gate_scrapes.h"

#include <snappy.h>

#include <cmath>
#include <protozero/pbf_writer.hpp>

namespace sketchcar::benchmarks {

Scrapes::Scrapes(const std::string& cluster, Millis interval, Millis burst)
    : interval_(interval), burst_(burst), dice_(Labels{{"cluster", cluster}}.hash()) {
  for (int target = 0; target < 40; ++target) {
    const std::string service = fmt::format("service-{}", target % 4);
    const std::string pod = fmt::format("{}-{:08x}", service, dice_() >> 32);
    const auto offset = static_cast<Millis>(dice_() % static_cast<std::uint64_t>(interval));
    for (const char* name : {"latency", "requests"}) {
      series_.push_back(
          {Labels{{kNameLabel, name}, {"cluster", cluster}, {"service", service}, {"pod", pod}}, offset});
    }
  }
}

void Scrapes::advance(TimeRange range) {
  std::lognormal_distribution<double> noise(3, 0.5);
  for (Series& series : series_) {
    series.samples.clear();
    const bool is_counter = series.labels.metric_name() == "requests";
    const Millis first = ceil_to(range.first - series.offset, interval_) + series.offset;
    for (Millis time = first; time <= range.last; time += interval_) {
      const double drawn = noise(dice_);
      series.total += std::floor(drawn);
      const double latency = std::round(1000 * drawn) / 1e6 * (time >= burst_ ? 8 : 1);
      series.samples.push_back({time, is_counter ? series.total : latency});
    }
  }
}

void Scrapes::write_to(Store& store) const {
  WriteBatch batch;
  for (const Series& series : series_) {
    if (series.samples.empty()) continue;
    const SeriesKey key{series.labels.hash(), static_cast<std::uint64_t>(&series - series_.data())};
    batch.entries.push_back({key, series.labels.metric_name(), "",
                             static_cast<std::uint32_t>(batch.samples.size()),
                             static_cast<std::uint32_t>(series.samples.size())});
    batch.samples.insert(batch.samples.end(), series.samples.begin(), series.samples.end());
  }
  batch.labels_of = [this](const WriteBatch::Entry& entry) -> Result<Labels> {
    return series_[entry.key.high].labels;
  };
  store.write(batch);
}

std::size_t Scrapes::remote_write_bytes() const {
  std::string encoded;
  protozero::pbf_writer request(encoded);
  for (const Series& series : series_) {
    if (series.samples.empty()) continue;
    protozero::pbf_writer entry(request, 1);
    for (const Label& label : series.labels.all()) {
      protozero::pbf_writer pair(entry, 1);
      pair.add_string(1, label.name.data(), label.name.size());
      pair.add_string(2, label.value.data(), label.value.size());
    }
    for (const Sample& sample : series.samples) {
      protozero::pbf_writer point(entry, 2);
      point.add_double(1, sample.value);
      point.add_int64(2, sample.time);
    }
  }
  std::string compressed;
  return snappy::Compress(encoded.data(), encoded.size(), &compressed);
}

}  // namespace sketchcar::benchmarks
