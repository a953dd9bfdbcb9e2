// The input is a run of remote write requests. The store must answer with just what the decoder found in
// them.

#include "sidecar/write/receiver.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/precompute/store_rig.h"
#include "tests/sidecar/support.h"

namespace sketchcar::testing {
namespace {

/// The first two are plain messages, which the target compresses.
enum Tag : std::uint8_t { kVersionOne = 1, kVersionTwo, kSnappyBody, kZstdBody };

constexpr Millis kEnd = kEpoch + 10 * kMinute;

HttpRequest request_of(const Part& part) {
  HttpRequest request{.body = part.tag <= kVersionTwo ? wire::snappy(part.bytes) : part.bytes};
  if (part.tag == kVersionTwo)
    request.headers.add("Content-Type", "application/x-protobuf;proto=io.prometheus.write.v2.Request");
  if (part.tag == kZstdBody) request.headers.add("Content-Encoding", "zstd");
  return request;
}

std::string version_one(std::string_view metric, std::string_view pod, const std::string& samples) {
  return wire::series({{kNameLabel, metric}, {"pod", pod}, {"site", "eu"}}, samples);
}

/// A store, and beside it a plain record of the first value sent for each series of `level` and time.
class Session {
 public:
  Session() {
    rig_.now = kEnd + 2 * kMinute;
    receiver_.set_external_labels({{"site", "eu"}});
    tick(kEpoch - kMinute);
  }

  bool send(const HttpRequest& request) {
    const HttpResponse response = receiver_.receive(request);
    require(response.status == 204 || response.status == 400 || response.status == 413,
            "a request is taken or refused for good");
    require(response.status == 204 || response.body.size() > 1, "a refusal gives a reason");
    rig_.store.maintain();
    return response.status == 204;
  }

  /// Returns whether the store could answer.
  bool check_answers() {
    tick(rig_.now);
    const Grid end{kEnd, 1, 1};
    const Result<Answer> counts = rig_.ask("count_over_time(level[10m])", end);
    const Result<Answer> lasts = rig_.ask("last_over_time(level[10m])", end);
    if (!counts.ok() || !lasts.ok()) return false;
    for (const char* query : {"histogram_quantile(0.9, sum(rate(level[10m])))", "avg_over_time(level[10m])",
                              "histogram_stddev(irate(level[10m]))", "histogram_fraction(0, 3, level)"}) {
      if (const Result<Answer> answer = rig_.ask(query, end); !answer.ok())
        require(!answer.error().message.empty(), "a query over histograms is answered, or says why not");
    }
    std::map<Labels, std::pair<double, double>> expected;
    for (const auto& [labels, samples] : sent_) {
      for (const auto& [time, value] : samples) {
        if (time <= kEpoch || time > kEnd || is_stale(value)) continue;
        expected[labels] = {expected[labels].first + 1, value};
      }
    }
    require(counts->matrix.rows() == expected.size() && lasts->matrix.rows() == expected.size(),
            "the store has the series that were sent");
    for (std::size_t row = 0; row < expected.size(); ++row) {
      const double count = expected.at(counts->matrix.labels(row).with(kNameLabel, "level")).first;
      const double sent = expected.at(lasts->matrix.labels(row)).second;
      const double last = lasts->matrix.row(row).values[0];
      const bool is_same = is_histogram(sent)
                               ? is_histogram(last)
                               : std::bit_cast<std::uint64_t>(last) == std::bit_cast<std::uint64_t>(sent);
      require(counts->matrix.row(row).values[0] == count && is_same,
              "the store has the samples that were sent");
    }
    return true;
  }

 private:
  static Plan plan() {
    return {.metrics = {{"level", kHour, PanePlan{{kMinute, 5 * kMinute}, kAllParts, 0.01}, true},
                        {"drift", kHour}},
            .tables = {{parsed("sum by (pod) (rate(drift[2m]))"), kMinute, 10 * kMinute},
                       {parsed("quantile(0.5, drift)"), kMinute, 10 * kMinute, {Family::kDDSketch, 0.01}}}};
  }

  /// Moves the stream on, so that the times in between count as covered.
  void tick(Millis time) { send({.body = wire::snappy(version_one("clock", "", wire::sample(time, 1)))}); }

  WriteOutcome apply(const WriteBatch& batch) {
    std::uint64_t given = std::ranges::count_if(batch.histograms, &WriteBatch::HistogramSample::is_malformed);
    for (const WriteBatch::Entry& entry : batch.entries) {
      given += entry.sample_count;
      const Result<Labels> labels = batch.labels_of(entry);
      if (!labels.ok()) continue;
      require(labels->metric_name() == entry.metric_name, "an entry is filed under its own metric");
      require(keys_.try_emplace({entry.key.low, entry.key.high}, *labels).first->second == *labels,
              "a key stands for one series");
      if (entry.metric_name != "level") continue;
      for (const Sample& sample : std::span(batch.samples).subspan(entry.first_sample, entry.sample_count))
        sent_[*labels].emplace(sample.time, sample.value);
    }
    WriteOutcome outcome = rig_.store.write(batch);
    for (const std::uint64_t dropped : outcome.dropped) given -= dropped;
    require(given == outcome.accepted, "each sample is accepted or counted as dropped");
    return outcome;
  }

  StoreRig rig_{plan(), kVersion3, {.ingest = {.silence_limit = kHour}}};
  WriteReceiver receiver_{
      {.max_decoded_bytes = kMebibyte, .max_labels_per_series = 8, .max_label_bytes = 400},
      [this](const WriteBatch& batch) { return apply(batch); },
      {.seed = 1}};
  std::map<std::pair<std::uint64_t, std::uint64_t>, Labels> keys_;
  std::map<Labels, std::map<Millis, double>> sent_;
};

bool run(std::string_view input) {
  const std::optional<std::vector<Part>> parts = split_parts(input);
  if (!parts) return false;
  Session session;
  bool is_accepted = true;
  for (const Part& part : *parts) is_accepted &= session.send(request_of(part));
  return session.check_answers() && is_accepted;
}

std::vector<std::string> seeds() {
  using wire::field;
  const auto samples = [](int first, int count, Millis step) {
    std::string bytes;
    for (int i = first; i < first + count; ++i) bytes += wire::sample(kEpoch + step * i, 0.5 * (i % 7));
    return bytes;
  };
  const std::string stale = wire::sample(kEpoch + 9 * kMinute, stale_marker());
  const std::string early = version_one("level", "a", samples(1, 3, kMinute));
  const std::string late = version_one("level", "a", samples(5, 3, kMinute) + stale) +
                           version_one("drift", "b", samples(1, 3, kMinute));
  const std::string chunkful = version_one("level", "a", samples(1, 140, 4 * kSecond));
  const std::string histograms = version_one(
      "level", "h",
      wire::histogram(kEpoch + 7 * kMinute, {1, 0, 2}) + wire::histogram(kEpoch + 8 * kMinute, {4, 1, 2}) +
          wire::histogram(kEpoch + 9 * kMinute, {1, 1}, wire::number(4, 2)));
  std::string two;
  for (const char* symbol : {"", "__name__", "level", "pod", "b", "drift"}) two += field(4, symbol);
  two += field(5, field(1, "\1\2\3\4") + samples(2, 3, kMinute) + field(4, ""));
  return {
      field(kVersionOne, early) + field(kVersionOne, late),
      field(kVersionOne, histograms) + field(kVersionOne, version_one("level", "h", samples(1, 3, kMinute))),
      field(kVersionOne, late) + field(kVersionTwo, two) + field(kVersionOne, early),
      field(kVersionOne, chunkful) + field(kVersionOne, version_one("level", "a", samples(1, 2, 999))),
      field(kVersionTwo, two + field(5, field(1, "\1\5") + field(3, ""))),
      field(kVersionOne, version_one("drift", std::string(130, 'x'), field(4, ""))),
      field(kSnappyBody, wire::snappy(early)) + field(kZstdBody, zstd_of(late))};
}

}  // namespace

const FuzzTarget kWriteTarget{"write", true, run, seeds};

}  // namespace sketchcar::testing
