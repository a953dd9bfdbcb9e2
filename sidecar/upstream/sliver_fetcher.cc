#include "sidecar/upstream/sliver_fetcher.h"

#include <absl/container/flat_hash_map.h>

#include "precompute/tail.h"
#include "promql/model/allowance.h"
#include "sidecar/backfill/remote_read.h"
#include "sidecar/http/hop_headers.h"

namespace sketchcar {
namespace {

class SliverSink final : public SeriesSink {
 public:
  SliverSink(const Selector& selector, const SliverFetcher::Take& take, std::size_t& sample_count,
             Allowance& memory)
      : selector_(selector), take_(take), sample_count_(sample_count), memory_(memory) {}

  bool met_histograms() const { return met_histograms_; }

  Status take_samples(const Labels& labels, SampleSpan samples) override {
    // Remote read lets an equality on an external label match, where a query would not.
    if (!selector_.matches(labels)) return {};
    sample_count_ += samples.size();
    if (sample_count_ > SliverFetcher::kMaxSamples) {
      return Error{ErrorCode::kTooLarge, "the edges of its windows hold too many samples to fetch"};
    }
    RETURN_IF_ERROR(memory_.keep(labels.memory_bytes() + FetchedSeries::bytes_for(samples.size())));
    Millis& newest = newest_.try_emplace(labels, kStartOfTime).first->second;
    if (samples.times.front() <= newest) return Error{ErrorCode::kUnsupported, "upstream's chunks overlap"};
    newest = samples.times.back();
    take_(labels, samples);
    return {};
  }
  void take_native_histograms(std::string_view /*metric*/) override { met_histograms_ = true; }
  Status check_still_wanted() override { return {}; }

 private:
  const Selector& selector_;
  const SliverFetcher::Take& take_;
  std::size_t& sample_count_;
  Allowance& memory_;
  absl::flat_hash_map<Labels, Millis> newest_;
  bool met_histograms_ = false;
};

}  // namespace

Status SliverFetcher::fetch(const Selector& selector, TimeRange range, const Take& take) {
  if (!memory_) memory_ = request_.caller.new_allowance();
  SliverSink sink(selector, take, samples_, *memory_);
  const ReadQuery query{{selector}, range, end_to_end(request_.headers), request_.caller};
  RETURN_IF_ERROR(remote_read(client_, query, ReadMode::kChunks, external_labels_, sink));
  if (sink.met_histograms())
    return Error{ErrorCode::kUnsupported, "upstream's reply holds native histograms"};
  return {};
}

}  // namespace sketchcar
