// The aggregations that give one value for each group.

#include <limits>

#include "promql/functions/aggregate/accumulator.h"
#include "promql/functions/group_index.h"
#include "promql/functions/group_sink.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// Each operator that takes intervals is monotone, so it runs again over the low ends and over the high ends.
class Reducer final : public Collector, public GroupSink {
 public:
  explicit Reducer(const Aggregation& aggregation)
      : aggregation_(aggregation),
        accumulator_(accumulator_for(aggregation.aggregate.op, aggregation.dialect)),
        index_(aggregation.aggregate.grouping) {}

  void accept(const Labels& labels, const Row& row) override { add(row, group_of(labels)); }
  void expect(std::size_t rows) override { expected_rows_ = rows; }
  GroupSink* by_group() override { return this; }

  std::size_t points_held() const override {
    return (keeps_rows() ? rows_ : groups_.size()) * aggregation_.steps;
  }

  std::size_t bytes_needed() const override {
    // Rows that are kept move as they grow.
    const std::size_t state = keeps_rows() ? 2 * rows_ : accumulator_.columns * groups_.size();
    return (has_intervals_ ? 3 : 1) *
               (state * aggregation_.steps * sizeof(double) + bytes_of(groups_.size(), aggregation_.steps)) +
           groups_.size() * sizeof(Group);
  }

  Result<Matrix> finish(Doubt doubt) override {
    if (doubt.rank > 0 && !accumulator_.ignores_values) return uncertified("an aggregate of quantiles");
    // Whichever thread met a group first, the answer has one order.
    if (!places_.empty()) std::ranges::sort(groups_, {}, &Group::known_number);
    Matrix result(aggregation_.steps);
    result.doubt.delta = union_bound(doubt.delta, largest_group_);
    result.reserve(groups_.size());
    for (const Group& group : groups_) {
      accumulator_.read(group.values, aggregation_, result.values(result.add_row(group.labels)));
    }
    for (std::size_t row = 0; row < groups_.size(); ++row) {
      if (!groups_[row].has_intervals) continue;
      result.add_intervals();
      accumulator_.read(groups_[row].low, aggregation_, result.low(row));
      accumulator_.read(groups_[row].high, aggregation_, result.high(row));
    }
    return result;
  }

 private:
  struct Group {
    Labels labels;
    GroupState values;
    GroupState low;
    GroupState high;
    bool has_intervals = false;
    std::size_t rows = 0;
    std::uint32_t known_number = 0;
  };

  static constexpr std::uint32_t kUnseen = std::numeric_limits<std::uint32_t>::max();

  bool keeps_rows() const { return accumulator_.columns == 0; }

  const Grouping& grouping() const override { return aggregation_.aggregate.grouping; }
  void accept_in(const KnownGroup& known, const Row& row) override { add(row, group_of(known)); }

  std::unique_ptr<GroupSink> fork() const override {
    return accumulator_.merge != nullptr ? std::make_unique<Reducer>(aggregation_) : nullptr;
  }

  void merge(GroupSink& forked) override {
    for (Group& other : dynamic_cast<Reducer&>(forked).groups_) {
      const bool is_new = !has_place(other.known_number);
      if (is_new) place(other.known_number, {std::move(other.labels), std::move(other.values)});
      Group& group = groups_[places_[other.known_number]];
      if (!is_new) accumulator_.merge(other.values, group.values);
      rows_ += other.rows;
      largest_group_ = std::max(largest_group_, group.rows += other.rows);
    }
  }

  void add(const Row& row, Group& group) {
    if (!row.is_exact() && !group.has_intervals && !accumulator_.ignores_values) {
      has_intervals_ = group.has_intervals = true;
      group.low = group.high = group.values;
    }
    accumulator_.add(row.values, group.values);
    if (group.has_intervals) {
      accumulator_.add(row.is_exact() ? row.values : row.low, group.low);
      accumulator_.add(row.is_exact() ? row.values : row.high, group.high);
    }
    ++rows_;
    largest_group_ = std::max(largest_group_, ++group.rows);
  }

  Group& group_of(const Labels& labels) {
    const std::size_t number = index_.add(labels);
    if (number == groups_.size()) groups_.push_back(new_group(group_labels(labels, grouping())));
    return groups_[number];
  }

  Group& group_of(const KnownGroup& known) {
    if (!has_place(known.number)) [[unlikely]]
      place(known.number, new_group(known.labels));
    return groups_[places_[known.number]];
  }

  bool has_place(std::uint32_t known_number) const {
    return known_number < places_.size() && places_[known_number] != kUnseen;
  }

  void place(std::uint32_t known_number, Group group) {
    if (known_number >= places_.size()) places_.resize(2 * std::size_t{known_number} + 1, kUnseen);
    places_[known_number] = static_cast<std::uint32_t>(groups_.size());
    groups_.emplace_back(std::move(group)).known_number = known_number;
  }

  [[gnu::noinline]] Group new_group(Labels labels) const {
    Group group{std::move(labels),
                GroupState(accumulator_.columns * column_stride(aggregation_.steps), accumulator_.initial)};
    const bool is_only_group = !grouping().without && grouping().labels.empty();
    if (keeps_rows() && is_only_group)
      group.values.reserve(std::min(expected_rows_ * aggregation_.steps, kMostExpectedValues));
    return group;
  }

  Aggregation aggregation_;
  Accumulator accumulator_;
  GroupIndex index_;
  std::vector<std::uint32_t> places_;  // In `groups_`, by the number of a known group.
  std::vector<Group> groups_;
  bool has_intervals_ = false;
  std::size_t expected_rows_ = 0;
  std::size_t rows_ = 0;
  std::size_t largest_group_ = 0;
};

}  // namespace

std::unique_ptr<Collector> make_reducer(const Aggregation& aggregation) {
  return std::make_unique<Reducer>(aggregation);
}

}  // namespace sketchcar
