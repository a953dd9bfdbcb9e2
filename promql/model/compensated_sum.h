#pragma once

#include <cmath>

namespace sketchcar {

/// Knuth's TwoSum finds the same rounding error as CompensatedSum::add without a branch, but only while
/// everything stays finite.
[[gnu::always_inline]] inline void add_finite(double& sum, double& compensation, double value) {
  const double next = sum + value;
  const double taken = next - sum;
  compensation += (sum - (next - taken)) + (value - taken);
  sum = next;
}

/// A sum that carries its own rounding error (Neumaier's variant of Kahan summation), as Prometheus's do.
struct CompensatedSum {
  double sum = 0;
  double compensation = 0;

  void add(double value) {
    const double next = sum + value;
    if (std::isinf(next)) {
      compensation = 0;
    } else {
      compensation += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
    }
    sum = next;
  }
  void add(const CompensatedSum& other) {
    add(other.sum);
    compensation += other.compensation;
  }
  double value() const { return sum + compensation; }
};

}  // namespace sketchcar
