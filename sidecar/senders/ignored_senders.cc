#include "sidecar/senders/ignored_senders.h"

#include "sidecar/support/exposition.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxRecords = 64;

}  // namespace

void IgnoredSenders::count(const SentRequest& request) {
  const std::lock_guard lock(mutex_);
  samples_ += request.batch.samples.size();
}

void IgnoredSenders::report(const Mark& mark, std::string reason, Millis now) {
  const std::lock_guard lock(mutex_);
  if (!records_.contains(mark)) {
    if (records_.size() == kMaxRecords)
      std::erase_if(records_, [now](const auto& record) { return now - record.second.at > kListedFor; });
    if (records_.size() == kMaxRecords) return;
    log_warning("another sender is being ignored: its series match {}, and {}", mark.to_string(), reason);
  }
  records_[mark] = {std::move(reason), now};
}

void IgnoredSenders::withdraw(const Mark& mark) {
  const std::lock_guard lock(mutex_);
  records_.erase(mark);
}

std::vector<IgnoredSender> IgnoredSenders::list(Millis now) const {
  const std::lock_guard lock(mutex_);
  std::vector<IgnoredSender> senders;
  for (const auto& [mark, record] : records_) {
    if (now - record.at <= kListedFor) senders.push_back({mark, record.reason});
  }
  return senders;
}

std::string IgnoredSenders::metrics(Millis now) const {
  ExposedMetric senders("sketchcar_ignored_senders", "gauge", "Other senders that have lately been ignored.");
  ExposedMetric samples("sketchcar_samples_ignored_total", "counter",
                        "Samples of other senders, acknowledged and dropped.");
  senders.add({}, static_cast<double>(list(now).size()));
  const std::lock_guard lock(mutex_);
  samples.add({}, static_cast<double>(samples_));
  return senders.text() + samples.text();
}

}  // namespace sketchcar
