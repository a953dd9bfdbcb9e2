#include "promql/eval/histogram_json.h"

#include <cmath>

#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

void append_value(double value, std::string& json) {
  std::array<char, kSampleValueScratch> text;
  json.append(text.data(), write_sample_value(text.data(), value));
}

/// The API's number for which of a bucket's ends belong to it.
char closed_ends(const Bucket& bucket, const Histogram& histogram) {
  if (bucket.side == Bucket::Side::kZero || (histogram.is_custom() && bucket.index == 0)) return '3';
  return bucket.side == Bucket::Side::kPositive ? '0' : '1';
}

}  // namespace

std::size_t HistogramWriter::max_bytes(const Histogram& histogram) {
  const auto used = [](const Buckets& side) {
    return side.counts.size() - std::ranges::count(side.counts, 0);
  };
  constexpr std::size_t kBytesPerBucket = 3 * kMaxSampleValueSize + 16;
  return (used(histogram.positive) + used(histogram.negative) + 2) * kBytesPerBucket;
}

const std::string& HistogramWriter::start_of(const Bucket& bucket, const Histogram& histogram) {
  std::string& text = starts_[{bucket.side, bucket.index}];
  if (text.empty()) {
    const Bucket::Ends ends = bucket.ends_in(histogram);
    text = {'[', closed_ends(bucket, histogram), ',', '"'};
    for (const double end : {ends.lower, ends.upper}) {
      append_value(end, text);
      text += R"(",")";
    }
  }
  return text;
}

void HistogramWriter::append(const Histogram& histogram, std::string& json) {
  if (histogram.schema != layout_.schema || histogram.zero_threshold != layout_.zero_threshold ||
      histogram.custom_bounds != layout_.custom_bounds) {
    layout_ = {histogram.schema, histogram.zero_threshold, histogram.custom_bounds};
    starts_.clear();
  }
  append_value(histogram.count, json += R"({"count":")");
  append_value(histogram.sum, json += R"(","sum":")");
  buckets_.clear();
  counts_.clear();
  for_each_bucket(histogram, BucketOrder::kAscending, [this](const Bucket& bucket) {
    buckets_.push_back(bucket);
    counts_.push_back(bucket.count);
    return true;
  });
  if (buckets_.empty()) {
    json += R"("})";
    return;
  }
  json += R"(","buckets":[)";
  const std::size_t start = json.size();
  json.resize(start + max_bytes(histogram));
  char* out = json.data() + start;
  constexpr std::size_t kRun = SampleValueTexts::kMostValues;
  for (std::size_t first = 0; first < counts_.size(); first += kRun) {
    const std::span<const double> run =
        std::span(counts_).subspan(first, std::min(kRun, counts_.size() - first));
    const SampleValueTexts texts(run);
    for (std::size_t i = 0; i < run.size(); ++i) {
      const std::string& text = start_of(buckets_[first + i], histogram);
      out = std::copy_n(R"("],)", 3, texts.write(std::copy(text.begin(), text.end(), out), i));
    }
  }
  json.resize(out - 1 - json.data());
  json += "]}";
}

}  // namespace sketchcar
