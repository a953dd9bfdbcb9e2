#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "promql/model/broken_line.h"
#include "promql/model/dialect.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// The windows of one length over which a function is evaluated.
struct Windows {
  Grid ends;                          ///< Evaluation times, with `offset` and `@` already applied.
  Millis length = 0;                  ///< As written in the query; the lookback for an instant selector.
  Millis offset = 0;                  ///< How far each evaluation time lies after its window's end.
  std::span<const double> parameter;  ///< The function's scalar argument at each step, if it has one.
  Dialect dialect;
  bool keeps_order = false;     ///< A rough function must take Prometheus's order of operations, at any cost.
  double second_parameter = 0;  ///< Of a function that has two, which is the same at every step.

  TimeRange at(std::size_t step) const { return {ends.at(step) - dialect.reach(length), ends.at(step)}; }
  /// At most `count` of them.
  Windows slice(std::size_t first, std::size_t count) const {
    Windows part = *this;
    part.ends = ends.slice(first, std::min(count, ends.count - first));
    if (!parameter.empty()) part.parameter = parameter.subspan(first, part.ends.count);
    return part;
  }
  TimeRange span() const { return {at(0).first, ends.end()}; }
};

/// Windows, and which of a series' samples each of them holds. It depends only on the samples' times, so the
/// series that have the same times share it, for one function.
class PlacedWindows : public Windows {
 public:
  void place(const Windows& windows, std::span<const Millis> times);
  void place(const Windows& windows, const BrokenLine& times);
  /// As if each window held no more than its newest sample. It gives no margins.
  void place_newest(const Windows& windows, const BrokenLine& times);

  /// For each window, the index of its first sample, and one past that of its last.
  std::span<const std::uint32_t> from() const { return {edges_.data(), ends.count}; }
  std::span<const std::uint32_t> to() const { return {edges_.data() + first_end_, ends.count}; }

  /// In milliseconds, for each window that has a sample.
  struct Margins {
    const double* leads;  ///< From `length` before its end to its first sample.
    const double* lags;   ///< From its last sample to its end.
  };
  /// Reads `times` only if the windows were placed among them.
  Margins margins(std::span<const Millis> times) const;

  /// `columns` numbers for each window, which `fill` works out from the times when they are first asked for.
  template <typename Fill>
  const double* derived(std::size_t columns, Fill fill) const {
    if (!has_derived_) {
      derived_.resize(columns * ends.count);
      fill(derived_.data());
      has_derived_ = true;
    }
    return derived_.data();
  }

 private:
  /// Returns the starts of those windows that do not begin where another ends.
  Grid prepare(const Windows& windows);

  std::vector<std::uint32_t, SpareBlockAllocator<std::uint32_t>> edges_;
  std::size_t first_end_ = 0;
  mutable ValueColumn leads_;  // By edge, like the next.
  mutable ValueColumn lags_;
  mutable bool has_margins_ = false;
  mutable ValueColumn derived_;
  mutable bool has_derived_ = false;
};

}  // namespace sketchcar
