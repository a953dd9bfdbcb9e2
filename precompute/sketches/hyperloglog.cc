#include "precompute/sketches/hyperloglog.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/packing.h"
#include "precompute/sketches/seeding.h"

namespace sketchcar {
namespace {

constexpr char kSparse = 0;
constexpr char kDense = 1;
constexpr double kHashValues = 0x1p32;

/// Ertl's sigma, which stands in for the share of registers that are still zero. Requires share < 1.
double empty_term(double share) {
  double sum = share;
  double weight = 1;
  // NOLINTNEXTLINE(bugprone-float-loop-counter): the series runs until its terms vanish.
  for (double power = share * share; power > 0x1p-100; power *= power, weight *= 2) sum += power * weight;
  return sum;
}

/// Ertl's tau, which stands in for the registers that can rise no further. `share` is of the others.
double full_term(double share) {
  if (share == 0 || share == 1) return 0;
  double sum = 1 - share;
  double root = share;
  for (int k = 1; k <= 30; ++k) {
    root = std::sqrt(root);
    sum -= std::ldexp((1 - root) * (1 - root), -k);
  }
  return sum / 3;
}

bool are_ascending_hashes(std::string_view bytes) {
  constexpr std::size_t kSize = sizeof(std::uint32_t);
  if (bytes.size() % kSize != 0) return false;
  for (std::size_t at = kSize; at < bytes.size(); at += kSize) {
    if (load_raw<std::uint32_t>(&bytes[at - kSize]) >= load_raw<std::uint32_t>(&bytes[at])) return false;
  }
  return true;
}

}  // namespace

HyperLogLog::HyperLogLog(const SketchParams& params)
    : precision_(params.precision), epsilon_(local_error(params)->epsilon), delta_(params.delta) {
  restart(params.seed);
}

void HyperLogLog::restart(std::uint64_t seed) {
  salt_ = derive_seed(seed, 0);
  hashes_.clear();
  registers_.clear();
}

void HyperLogLog::add(std::uint64_t key) {
  add_hash(static_cast<std::uint32_t>(scramble(key ^ salt_) >> 32));
}

void HyperLogLog::add_hash(std::uint32_t hash) {
  if (!registers_.empty()) return raise_register(hash);
  hashes_.push_back(hash);
  if (hashes_.size() > 2 * most_hashes()) settle();
}

void HyperLogLog::raise_register(std::uint32_t hash) {
  const auto rank = std::min(static_cast<unsigned>(std::countl_zero(hash << precision_)) + 1, top_rank());
  std::uint8_t& held = registers_[hash >> (32 - precision_)];
  held = std::max(held, static_cast<std::uint8_t>(rank));
}

void HyperLogLog::settle() {
  if (!std::is_sorted(hashes_.begin(), hashes_.end())) std::sort(hashes_.begin(), hashes_.end());
  hashes_.erase(std::unique(hashes_.begin(), hashes_.end()), hashes_.end());
  if (hashes_.size() > most_hashes()) make_dense();
}

void HyperLogLog::make_dense() {
  registers_.resize(register_count());
  for (const std::uint32_t hash : hashes_) raise_register(hash);
  hashes_.clear();
}

void HyperLogLog::pack(std::string& out) {
  if (empty()) return;
  settle();
  out += registers_.empty() ? kSparse : kDense;
  append_raw(out, std::span<const std::uint32_t>(hashes_));
  append_raw(out, std::span<const std::uint8_t>(registers_));
}

void HyperLogLog::add_packed(std::string_view packed) {
  if (packed.empty()) return;
  const std::string_view body = packed.substr(1);
  if (packed.front() == kSparse) {
    for (std::size_t at = 0; at < body.size(); at += sizeof(std::uint32_t)) {
      add_hash(load_raw<std::uint32_t>(&body[at]));
    }
    return;
  }
  make_dense();
  // Copies of a fixed size cannot overlap, which lets the compiler use vector instructions.
  using Run = std::array<std::uint8_t, 16>;
  std::uint8_t* const registers = registers_.data();
  for (std::size_t at = 0; at < body.size(); at += sizeof(Run)) {
    auto ours = load_raw<Run>(registers + at);
    const auto theirs = load_raw<Run>(&body[at]);
    for (std::size_t i = 0; i < ours.size(); ++i) ours[i] = ours[i] > theirs[i] ? ours[i] : theirs[i];
    std::memcpy(registers + at, ours.data(), sizeof ours);
  }
}

Status HyperLogLog::check_packed(std::string_view packed) const {
  if (packed.empty()) return {};
  const std::string_view body = packed.substr(1);
  if (packed.front() == kSparse && !body.empty() && body.size() < register_count()) {
    if (are_ascending_hashes(body)) return {};
  } else if (packed.front() == kDense && body.size() == register_count()) {
    unsigned highest = 0;
    for (const char rank : body) highest = std::max<unsigned>(highest, static_cast<std::uint8_t>(rank));
    if (highest > 0 && highest <= top_rank()) return {};
  }
  return Error{ErrorCode::kCorrupt, "a HyperLogLog sketch is damaged"};
}

double HyperLogLog::dense_estimate() const {
  // Neighbours often have the same rank, and would wait for each other at a single counter.
  std::array<std::array<std::uint32_t, 32>, 4> counts{};
  for (std::size_t i = 0; i < registers_.size(); ++i) ++counts[i % 4][registers_[i]];
  const auto m = static_cast<double>(register_count());
  const auto share_at = [&](unsigned rank) {
    return (counts[0][rank] + counts[1][rank] + counts[2][rank] + counts[3][rank]) / m;
  };
  double mean = full_term(1 - share_at(top_rank()));
  for (unsigned rank = top_rank() - 1; rank > 0; --rank) mean = (mean + share_at(rank)) / 2;
  return std::min(kHashValues, m / (2 * std::numbers::ln2) / (mean + empty_term(share_at(0))));
}

Estimate HyperLogLog::estimate() {
  settle();
  if (registers_.empty()) {
    // Collisions only ever lower the count. Their mean number bounds the chance of there being any.
    const auto count = static_cast<double>(hashes_.size());
    const bool may_collide = count * (count + 1) / 2 / kHashValues > delta_;
    return {count, count, may_collide ? std::floor(count / (1 - epsilon_)) : count};
  }
  const double count = dense_estimate();
  const double low = std::ceil(count / (1 + epsilon_));
  const double high = std::max(low, std::floor(count / (1 - epsilon_)));
  return {std::clamp(std::round(count), low, high), low, high};
}

}  // namespace sketchcar
