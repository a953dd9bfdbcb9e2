#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sidecar/senders/mark.h"
#include "sidecar/write/receiver.h"
#include "tests/sidecar/support.h"

namespace sketchcar {

/// A receiver with a screen, in front of the least that will pass for a store.
struct SenderRig {
  explicit SenderRig(Screen screen)
      : receiver({}, [this](const WriteBatch& batch) { return apply(batch); },
                 {.screen = std::move(screen)}) {}

  /// Gives the HTTP status.
  int write(const std::vector<Labels>& series, Millis time) {
    std::string message;
    for (const Labels& labels : series) message += wire::series(labels.all(), wire::sample(time, 1));
    return receiver.receive({.body = wire::snappy(message)}).status;
  }

  WriteOutcome apply(const WriteBatch& batch) {
    for (const WriteBatch::Entry& entry : batch.entries) {
      const auto [known, is_new] = keys.try_emplace(entry.key.low);
      if (is_new) known->second = *batch.labels_of(entry);
      stored[known->second].insert(batch.samples[entry.first_sample].time);
    }
    return {};
  }

  void for_each_series(const std::function<void(const Labels&)>& visit) const {
    for (const auto& [labels, times] : stored) visit(labels);
  }

  std::map<std::uint64_t, Labels> keys;
  std::map<Labels, std::set<Millis>> stored;
  WriteReceiver receiver;
};

/// A series of each metric for each of `pods` pods.
inline std::vector<Labels> scrape(const Labels& common, const std::vector<std::string>& metrics,
                                  int pods = 1) {
  std::vector<Labels> series;
  for (const std::string& metric : metrics) {
    for (int pod = 0; pod < pods; ++pod)
      series.push_back(common.with("__name__", metric).with("pod", std::to_string(pod)));
  }
  return series;
}

inline std::vector<Labels> joined(std::vector<Labels> first, const std::vector<Labels>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace sketchcar
