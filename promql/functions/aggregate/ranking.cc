// topk and bottomk.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "promql/functions/aggregate/families.h"
#include "promql/functions/group_index.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"
#include "promql/model/cpu_dispatch.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

/// A value as an integer that is greater the better it ranks, so that one comparison serves NaN and absence.
using Merit = std::int64_t;
constexpr Merit kUnbeatable = std::numeric_limits<Merit>::max();
constexpr Merit kAbsent = std::numeric_limits<Merit>::min();
constexpr Merit kNan = kAbsent + 1;

/// By a mask, since a conditional here keeps screen() from being vectorised.
constexpr Merit pick(bool condition, Merit if_so, Merit if_not) {
  return if_not ^ ((if_so ^ if_not) & -static_cast<Merit>(condition));
}

/// Turns the sign and magnitude of a double into an order, and back.
constexpr Merit fold_sign(Merit bits) { return pick(bits < 0, bits ^ kUnbeatable, bits); }

/// `flip` is the sign bit for bottomk, and 0 for topk.
inline Merit merit_of(double value, Merit flip) {
  const auto bits = std::bit_cast<Merit>(value);
  const bool is_nan = (bits & kUnbeatable) > std::bit_cast<Merit>(kInfiniteValue);
  return pick(is_nan, pick(is_absent(value), kAbsent, kNan), fold_sign(bits ^ flip));
}

double value_of(Merit merit, Merit flip) {
  return merit == kNan ? kNotANumber : std::bit_cast<double>(fold_sign(merit) ^ flip);
}

/// Notes in `best_losers` the best that each losing value might truly be. Returns whether any value wins.
SKETCHCAR_CPU_CLONES bool screen(std::span<const double> values, const double* at_best, Merit flip,
                                 const Merit* to_beat, Merit* __restrict best_losers) {
  Merit wins = 0;
  for (std::size_t step = 0; step < values.size(); ++step) {
    const Merit hope = merit_of(at_best[step], flip);
    const Merit best = best_losers[step];
    const bool beats = merit_of(values[step], flip) > to_beat[step];
    best_losers[step] = pick(beats, best, pick(hope > best, hope, best));
    wins |= pick(beats, 1, 0);
  }
  return wins != 0;
}

struct Entry {
  Merit merit = kAbsent;
  std::size_t contender = 0;
};

/// A row that has been among the best at some step.
struct Contender {
  Labels labels;
  std::vector<double> low;  // Both empty where it is exact.
  std::vector<double> high;
};

/// The best so far of one group, as a heap for each step with its worst entry on top.
struct Leaders {
  std::vector<Entry> entries;  // Entry i of step s is at i * steps + s, so all the heaps grow by one append.
  std::vector<std::size_t> sizes;
  std::vector<Merit> to_beat;
  std::vector<Merit> best_losers;
  std::size_t rows = 0;
  /// Its rows among the unrivalled. There are no heaps for as long as every row has a place at every step.
  std::vector<std::size_t> unrivalled;
};

class Ranking final : public Collector {
 public:
  Ranking(const Aggregation& aggregation, std::vector<std::size_t> places)
      : steps_(aggregation.steps),
        flip_(aggregation.aggregate.op == AggregateOp::kBottomk ? kAbsent : 0),
        places_(std::move(places)),
        fewest_places_(std::ranges::min(places_)),
        is_grouped_(!aggregation.aggregate.grouping.labels.empty()),
        index_(aggregation.aggregate.grouping),
        allowance_(aggregation.allowance),
        unrivalled_(steps_) {}

  void accept(const Labels& labels, const Row& row) override {
    const std::size_t number = index_.add(labels);
    Leaders& leaders = number < groups_.size() ? groups_[number] : groups_.emplace_back();
    largest_group_ = std::max(largest_group_, ++leaders.rows);
    has_intervals_ = has_intervals_ || !row.is_exact();
    if (leaders.rows <= fewest_places_) {
      leaders.unrivalled.push_back(unrivalled_.rows());
      unrivalled_.accept(labels, row);
      points_held_ += steps_;
      return;
    }
    if (leaders.sizes.empty()) start_heaps(leaders);
    contend(leaders, labels, row);
  }

  void expect(std::size_t rows) override {
    if (is_grouped_ && groups_.empty()) unrivalled_.reserve(std::min(rows, kMostExpectedValues / steps_));
  }

  std::size_t points_held() const override { return points_held_; }
  std::size_t bytes_needed() const override {
    return 2 * points_held_ * sizeof(Entry) + bytes_of(groups_.size(), 3 * steps_) +
           bytes_of(contenders_.size(), 0) + 2 * bytes_of(unrivalled_);
  }

  Result<Matrix> finish(Doubt doubt) override {
    if (doubt.rank > 0) return uncertified("a ranking of quantiles");
    std::vector<std::size_t> sure;
    for (const Leaders& leaders : groups_)
      sure.insert(sure.end(), leaders.unrivalled.begin(), leaders.unrivalled.end());
    Matrix winners =
        sure.size() == unrivalled_.rows() ? std::move(unrivalled_) : select_rows(unrivalled_, sure);
    winners.doubt.delta = union_bound(doubt.delta, largest_group_);
    if (has_intervals_) winners.add_intervals();
    std::vector<std::optional<std::size_t>> rows(contenders_.size());
    Claim claim(allowance_);  // Each step may have winners of its own.
    for (const Leaders& leaders : groups_) {
      std::size_t next_step = 0;
      for (const Entry entry : leaders.entries) {
        const std::size_t step = std::exchange(next_step, next_step + 1 == steps_ ? 0 : next_step + 1);
        if (entry.merit == kAbsent) continue;
        if (merit_at_end(entry, step, /*best=*/false) < leaders.best_losers[step]) {
          return uncertified("which series rank among the first k");
        }
        std::optional<std::size_t>& row = rows[entry.contender];
        if (!row) {
          row = winners.add_row(contenders_[entry.contender].labels);
          if (winners.rows() % kRowsPerClaim == 0) RETURN_IF_ERROR(claim.resize_for(winners.rows(), steps_));
        }
        write(entry, step, winners, *row);
      }
    }
    return winners;
  }

 private:
  void start_heaps(Leaders& leaders) {
    leaders.sizes.resize(steps_);
    leaders.best_losers.resize(steps_, kAbsent);
    leaders.to_beat.reserve(steps_);
    for (const std::size_t places : places_) leaders.to_beat.push_back(places == 0 ? kUnbeatable : kAbsent);
    for (const std::size_t row : std::exchange(leaders.unrivalled, {})) {
      contend(leaders, unrivalled_.labels(row), unrivalled_.row(row));
      points_held_ -= steps_;
    }
  }

  void contend(Leaders& leaders, const Labels& labels, const Row& row) {
    const double* const at_best = (row.is_exact() ? row.values : flip_ == 0 ? row.high : row.low).data();
    if (!screen(row.values, at_best, flip_, leaders.to_beat.data(), leaders.best_losers.data())) return;
    contenders_.push_back({labels, {row.low.begin(), row.low.end()}, {row.high.begin(), row.high.end()}});
    points_held_ += row.low.size();
    for (std::size_t step = 0; step < steps_; ++step) {
      const Entry entry{merit_of(row.values[step], flip_), contenders_.size() - 1};
      if (entry.merit > leaders.to_beat[step]) admit(leaders, step, entry);
    }
  }

  void admit(Leaders& leaders, std::size_t step, Entry entry) {
    std::size_t& size = leaders.sizes[step];
    if (size < places_[step]) {
      if (leaders.entries.size() == size * steps_) {
        leaders.entries.resize((size + 1) * steps_);
        points_held_ += steps_;
      }
      sift_up(&leaders.entries[step], size++, entry);
    } else {
      Merit& best_loser = leaders.best_losers[step];
      best_loser = std::max(best_loser, merit_at_end(leaders.entries[step], step, /*best=*/true));
      sift_down(&leaders.entries[step], size, entry);
    }
    if (size == places_[step]) leaders.to_beat[step] = leaders.entries[step].merit;
  }

  void sift_up(Entry* heap, std::size_t hole, Entry entry) const {
    for (; hole > 0 && heap[(hole - 1) / 2 * steps_].merit > entry.merit; hole = (hole - 1) / 2) {
      heap[hole * steps_] = heap[(hole - 1) / 2 * steps_];
    }
    heap[hole * steps_] = entry;
  }

  void sift_down(Entry* heap, std::size_t size, Entry entry) const {
    std::size_t hole = 0;
    for (std::size_t child = 1; child < size; hole = child, child = 2 * child + 1) {
      if (child + 1 < size) child += heap[(child + 1) * steps_].merit < heap[child * steps_].merit ? 1 : 0;
      if (heap[child * steps_].merit >= entry.merit) break;
      heap[hole * steps_] = heap[child * steps_];
    }
    heap[hole * steps_] = entry;
  }

  /// The best or the worst that an entry might truly be.
  Merit merit_at_end(Entry entry, std::size_t step, bool best) const {
    if (!has_intervals_) return entry.merit;
    const Contender& contender = contenders_[entry.contender];
    if (contender.low.empty()) return entry.merit;
    return merit_of(best == (flip_ == 0) ? contender.high[step] : contender.low[step], flip_);
  }

  void write(Entry entry, std::size_t step, Matrix& winners, std::size_t row) const {
    const double value = winners.values(row)[step] = value_of(entry.merit, flip_);
    if (!has_intervals_) return;
    const Contender& contender = contenders_[entry.contender];
    winners.low(row)[step] = contender.low.empty() ? value : contender.low[step];
    winners.high(row)[step] = contender.low.empty() ? value : contender.high[step];
  }

  std::size_t steps_;
  Merit flip_;
  std::vector<std::size_t> places_;  // k at each step.
  std::size_t fewest_places_;
  bool is_grouped_;
  GroupIndex index_;
  Allowance* allowance_;
  Matrix unrivalled_;  // The first rows of each group.
  std::vector<Leaders> groups_;
  std::vector<Contender> contenders_;
  bool has_intervals_ = false;
  std::size_t largest_group_ = 0;
  std::size_t points_held_ = 0;
};

}  // namespace

Result<std::unique_ptr<Collector>> make_ranking(const Aggregation& aggregation) {
  std::vector<std::size_t> places;
  places.reserve(aggregation.steps);
  for (const double k : aggregation.parameter) {
    if (std::isnan(k) || std::abs(k) >= 0x1p63) {
      if (std::isnan(k) && aggregation.dialect.since(3, 6))
        return Error{ErrorCode::kExecution, "Parameter value is NaN"};
      return make_error(ErrorCode::kExecution, "Scalar value {} overflows int64",
                        std::isfinite(k) ? fmt::format("{}", k) : format_plain_float(k));
    }
    places.push_back(k < 1 ? 0 : static_cast<std::size_t>(k));
  }
  return std::unique_ptr<Collector>(std::make_unique<Ranking>(aggregation, std::move(places)));
}

}  // namespace sketchcar
