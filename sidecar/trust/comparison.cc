#include "sidecar/trust/comparison.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace sketchcar {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

absl::flat_hash_map<Labels, std::size_t> index_of(const Matrix& matrix) {
  absl::flat_hash_map<Labels, std::size_t> rows;
  for (std::size_t row = 0; row < matrix.rows(); ++row) rows.emplace(matrix.labels(row), row);
  return rows;
}

double nearest_truth(const Row& theirs, std::size_t step, double ours) {
  if (theirs.is_exact() || std::isnan(ours) || std::isnan(theirs.values[step])) return theirs.values[step];
  return std::clamp(ours, theirs.low[step], theirs.high[step]);
}

std::string in_words(double value) { return is_absent(value) ? "absent" : fmt::format("{}", value); }

class Tally {
 public:
  explicit Tally(const Leeway& leeway) : leeway_(leeway) {}

  void add(const Labels& labels, std::size_t step, double ours, double theirs) {
    const int absences = static_cast<int>(is_absent(ours)) + static_cast<int>(is_absent(theirs));
    if (absences == 2 || (absences == 1 && !leeway_.minds_presence)) return;
    ++difference_.values;
    if (absences == 0 && (ours == theirs || (std::isnan(ours) && std::isnan(theirs)))) return;
    const bool are_finite = std::isfinite(ours) && std::isfinite(theirs);
    const double gap = are_finite ? std::abs(ours - theirs) : kUnbounded;
    if (gap <= leeway_.absolute) return;
    const double error = are_finite ? gap / std::abs(theirs) : kUnbounded;
    const bool is_worst = error > difference_.worst_error;
    if (is_worst) difference_.worst_error = error;
    if (error <= leeway_.relative) return;

    if (difference_.misses++ == 0) difference_.missed_steps = {step, step, step};
    std::vector<std::size_t>& steps = difference_.missed_steps;
    steps = {is_worst ? step : steps[0], std::min(steps[1], step), std::max(steps[2], step)};
    if (!is_worst) return;
    difference_.example =
        fmt::format("{} is {} here and {} upstream", labels.to_string(), in_words(ours), in_words(theirs));
  }

  Difference finish() && {
    std::vector<std::size_t>& steps = difference_.missed_steps;
    if (!steps.empty() && steps[2] == steps[0]) steps.pop_back();
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
    return std::move(difference_);
  }

 private:
  Leeway leeway_;
  Difference difference_;
};

}  // namespace

Difference compare_results(const Matrix& ours, const Matrix& theirs, const Leeway& leeway) {
  Tally tally(leeway);
  auto unmatched = index_of(theirs);
  for (std::size_t row = 0; row < ours.rows(); ++row) {
    const auto match = unmatched.extract(ours.labels(row));
    const Row mine = ours.row(row);
    const Row other = match ? theirs.row(match.mapped()) : Row{};
    for (std::size_t step = 0; step < ours.steps(); ++step) {
      const double value = mine.values[step];
      tally.add(ours.labels(row), step, value, match ? nearest_truth(other, step, value) : absent_value());
    }
  }
  for (const auto& [labels, row] : unmatched) {
    const Row other = theirs.row(row);
    for (std::size_t step = 0; step < theirs.steps(); ++step) {
      tally.add(labels, step, absent_value(), other.values[step]);
    }
  }
  return std::move(tally).finish();
}

void widen(Matrix& envelope, const Matrix& other) {
  if (envelope.is_exact()) envelope.add_intervals();
  const auto rows = index_of(envelope);
  for (std::size_t row = 0; row < other.rows(); ++row) {
    const auto found = rows.find(other.labels(row));
    if (found == rows.end()) continue;
    const std::span<double> low = envelope.low(found->second);
    const std::span<double> high = envelope.high(found->second);
    const Row added = other.row(row);
    for (std::size_t step = 0; step < other.steps(); ++step) {
      // A NaN on either side compares false, and so changes nothing.
      low[step] = std::min(low[step], added.values[step]);
      high[step] = std::max(high[step], added.values[step]);
    }
  }
}

Matrix steps_of(const Matrix& matrix, std::size_t first, std::size_t count) {
  Matrix part(count);
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const std::span<const double> values = matrix.row(row).values.subspan(first, count);
    if (!std::all_of(values.begin(), values.end(), is_absent)) part.accept(matrix.labels(row), {values});
  }
  return part;
}

}  // namespace sketchcar
