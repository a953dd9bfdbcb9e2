#include "optimizer/learning/burst.h"

#include <cmath>
#include <utility>

namespace sketchcar {
namespace {

constexpr Millis kLongestPause = 500;
/// Or steady traffic, however light, would add up without end.
constexpr Millis kLongestBurst = 5 * kSecond;

}  // namespace

void Burst::count(double cost_ms, Millis now) {
  const Millis began = now - std::llround(cost_ms);
  if (began - last_ > kLongestPause || began - first_ > kLongestBurst || now < first_) {
    first_ = now;
    total_ms_ = 0;
    held_.clear();
  }
  last_ = now;
  total_ms_ += cost_ms;
}

void Burst::hold(const Sighting& sighting) {
  if (held_.size() < kMaxHeld) held_.push_back(sighting);
}

std::vector<Sighting> Burst::release() {
  if (total_ms_ < static_cast<double>(threshold_)) return {};
  return std::exchange(held_, {});
}

}  // namespace sketchcar
