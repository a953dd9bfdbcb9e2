#pragma once

#include <memory>

#include "promql/eval/window_call.h"
#include "promql/functions/aggregator.h"
#include "promql/functions/group_sink.h"
#include "promql/functions/notes.h"

namespace sketchcar {

// The stages through which rows stream from a source to a collector.

/// Keeps the rows as they come.
class RowCollector final : public Collector {
 public:
  explicit RowCollector(std::size_t steps) : matrix_(steps) {}
  void accept(const Labels& labels, const Row& row) override { matrix_.accept(labels, row); }
  void expect(std::size_t rows) override {
    if (matrix_.rows() == 0) matrix_.reserve(std::min(rows, kMostExpectedValues / matrix_.steps()));
  }
  std::size_t points_held() const override { return matrix_.rows() * matrix_.steps(); }
  std::size_t bytes_needed() const override { return 2 * bytes_of(matrix_); }
  Result<Matrix> finish(Doubt doubt) override;

 private:
  Matrix matrix_;
};

/// Passes rows to a collector until the allowance is spent.
class LimitedSink final : public RowSink, private GroupSink {
 public:
  LimitedSink(Collector& collector, Allowance& allowance)
      : collector_(collector), groups_(collector.by_group()), allowance_(allowance), claim_(&allowance) {}
  void accept(const Labels& labels, const Row& row) override;
  void expect(std::size_t rows) override { collector_.expect(rows); }
  GroupSink* by_group() override { return groups_ != nullptr ? static_cast<GroupSink*>(this) : nullptr; }
  Result<Matrix> finish(Doubt doubt);

 private:
  const Grouping& grouping() const override { return groups_->grouping(); }
  void accept_in(const KnownGroup& group, const Row& row) override;
  std::unique_ptr<GroupSink> fork() const override { return groups_->fork(); }
  void merge(GroupSink& forked) override { groups_->merge(forked); }

  void count(std::size_t points);
  Status claim();

  Collector& collector_;
  GroupSink* const groups_;
  Allowance& allowance_;
  Claim claim_;
  std::size_t points_since_check_ = 0;
};

/// Names the rows of a window function as Prometheus does, and notices those that then collide.
class NamingSink final : public RowSink {
 public:
  NamingSink(const WindowCall& window, RowSink& next, Notes& notes);
  ~NamingSink() override;
  void accept(const Labels& labels, const Row& row) override;
  void expect(std::size_t rows) override { next_.expect(rows); }
  GroupSink* by_group() override;
  bool saw_collision() const { return saw_collision_; }

 private:
  struct Seen;
  const WindowCall& window_;
  RowSink& next_;
  Notes& notes_;
  std::unique_ptr<Seen> seen_;  // Null where no collision is possible.
  bool saw_collision_ = false;
  const bool expects_counter_;
  std::string checked_name_;
};

/// Turns each row of a subquery's inner expression into a row of the window function over it.
class SubquerySink final : public RowSink {
 public:
  SubquerySink(const WindowFunction& function, const Windows& windows, const Grid& inner, RowSink& next,
               Allowance& allowance);
  void accept(const Labels& labels, const Row& row) override;
  /// The doubt of the rows passed on, from that of the rows accepted.
  Result<Doubt> doubt(Doubt inner) const;

 private:
  void apply(std::span<const double> column, std::vector<double>& out);

  const WindowFunction& function_;
  const Windows& windows_;
  Millis inner_step_;
  RowSink& next_;
  Allowance& allowance_;
  bool has_long_rows_;  // Each is then worth a look at the clock.
  std::vector<Millis> times_;
  PlacedWindows over_all_steps_;  // Shared by the rows that lack no step.
  SampleBuffer present_;
  std::vector<double> values_;
  std::vector<double> low_;
  std::vector<double> high_;
  bool is_sound_ = true;
};

}  // namespace sketchcar
