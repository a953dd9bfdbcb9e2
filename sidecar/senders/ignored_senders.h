#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "sidecar/senders/mark.h"

namespace sketchcar {

struct IgnoredSender {
  Mark mark;
  std::string reason;
};

/// Tells people of the senders whose samples are dropped: once in the log, and in the status for as long as
/// it goes on. Safe on any thread.
class IgnoredSenders {
 public:
  /// A sender is listed for this long after its last request.
  static constexpr Millis kListedFor = 5 * kMinute;

  void count(const SentRequest& request);
  void report(const Mark& mark, std::string reason, Millis now);
  /// For one whose samples are taken again.
  void withdraw(const Mark& mark);

  std::vector<IgnoredSender> list(Millis now) const;
  std::string metrics(Millis now) const;  // In Prometheus's text format.

 private:
  struct Record {
    std::string reason;
    Millis at = 0;
  };

  mutable std::mutex mutex_;  // Guards the rest.
  std::uint64_t samples_ = 0;
  std::map<Mark, Record> records_;
};

}  // namespace sketchcar
