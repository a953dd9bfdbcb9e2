// Joins whose "many" side passes through row by row.

#include <absl/container/flat_hash_set.h>

#include <limits>
#include <set>

#include "promql/functions/group_index.h"
#include "promql/functions/group_sink.h"
#include "promql/functions/operators.h"
#include "promql/functions/operators/matching.h"
#include "promql/functions/operators/row_operator.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// In place of a row of the "one" side, for a row that `unless` lets through whole.
constexpr std::size_t kNoPartner = std::numeric_limits<std::size_t>::max();

/// Where the rows of one known group go.
struct GroupMatch {
  std::size_t partner = 0;
  const KnownGroup* beyond = nullptr;  // Its group after the join. Null where it has none.
};

/// What a join's forks share with it.
struct JoinState {
  const Binary& binary;
  const Matrix& one;
  Grouping labels_read;
  std::vector<GroupMatch> group_matches;
};

/// Joins exact rows to partners that have been found already.
class Joiner : public GroupSink {
 public:
  explicit Joiner(const JoinState& state) : state_(state), combine_(state.binary, state.one.steps(), false) {}

  Row joined(const Row& row, std::size_t partner) {
    if (partner == kNoPartner) return row;
    const Row other = state_.one.row(partner);
    return *(state_.binary.matching.group == VectorMatching::Group::kRight ? combine_(other, row)
                                                                           : combine_(row, other));
  }

  const Grouping& grouping() const override { return state_.labels_read; }

  void accept_in(const KnownGroup& group, const Row& row) override {
    const GroupMatch match = state_.group_matches[group.number];
    if (match.beyond == nullptr) return;
    if (const Row values = joined(row, match.partner); has_values(values.values))
      next->accept_in(*match.beyond, values);
  }

  std::unique_ptr<GroupSink> fork() const override {
    auto forked = std::make_unique<Joiner>(state_);
    forked->own_next_ = next->fork();
    forked->next = forked->own_next_.get();
    return forked->own_next_ ? std::move(forked) : nullptr;
  }
  void merge(GroupSink& forked) override { next->merge(*dynamic_cast<Joiner&>(forked).own_next_); }

  GroupSink* next = nullptr;

 private:
  const JoinState& state_;
  RowOperator combine_;
  std::unique_ptr<GroupSink> own_next_;  // In a fork.
};

class JoinInPassing final : public JoinStream, private GroupSink {
 public:
  JoinInPassing(const Binary& binary, const Matrix& one, const Dialect& dialect, RowSink& next,
                Allowance& allowance)
      : state_{binary, one},
        joiner_(state_),
        drops_name_(drops_name(binary, dialect)),
        counts_filtered_(counts_filtered_matches(binary, dialect)),
        is_one_to_one_(binary.matching.group == VectorMatching::Group::kNone && !is_set_operator(binary.op)),
        next_(next),
        allowance_(allowance),
        index_(binary.matching),
        is_taken_(one.rows()),
        is_plain_(one.is_exact() && one.doubt.rank == 0 && one.doubt.delta == 0) {
    for (std::size_t row = 0; row < one.rows() && is_plain_; ++row)
      is_plain_ = index_.add(one.labels(row)) == row;
  }

  bool is_plain() const override { return is_plain_; }
  void expect(std::size_t rows) override { next_.expect(rows); }

  void accept(const Labels& labels, const Row& row) override {
    is_plain_ = is_plain_ && row.is_exact();
    const std::optional<std::size_t> partner = partner_of(labels);
    if (!partner) return;
    const Row values = joiner_.joined(row, *partner);
    if (has_values(values.values)) {
      next_.accept(match(labels, *partner), values);
    } else if (counts_filtered_) {
      match(labels, *partner);
    }
  }

  // Series that agree in all the labels that the join and the aggregation read go the same way.
  GroupSink* by_group() override {
    const VectorMatching& matching = state_.binary.matching;
    if (joiner_.next != nullptr) return this;
    GroupSink* const groups = next_.by_group();
    if (groups == nullptr || groups->grouping().without || !matching.on || is_one_to_one_) return nullptr;
    std::set<std::string> names(matching.labels.begin(), matching.labels.end());
    names.insert(matching.included.begin(), matching.included.end());
    names.insert(groups->grouping().labels.begin(), groups->grouping().labels.end());
    state_.labels_read.labels.assign(names.begin(), names.end());
    joiner_.next = groups;
    return this;
  }

 private:
  /// Nothing for a row that the join drops.
  std::optional<std::size_t> partner_of(const Labels& labels) {
    if (!is_plain_) return std::nullopt;
    const std::optional<std::size_t> partner = index_.find(labels);
    if (!partner) return state_.binary.op == BinaryOp::kUnless ? std::optional(kNoPartner) : std::nullopt;
    return allowance_.keep_labels(included_bytes(state_.binary, state_.one.labels(*partner))).ok()
               ? partner
               : std::nullopt;
  }

  /// The labels of the result. Notes a match that is not unique.
  Labels match(const Labels& labels, std::size_t partner) {
    if (is_set_operator(state_.binary.op)) return labels;
    Labels result = result_labels(state_.binary, drops_name_, labels, state_.one.labels(partner));
    is_plain_ = result_hashes_.insert(result.hash()).second && !is_taken_[partner];
    is_taken_[partner] = is_one_to_one_;
    return result;
  }

  const Grouping& grouping() const override { return state_.labels_read; }

  // The series of a group differ in labels that the join keeps. So results can be the same only if those of
  // two groups are.
  std::size_t expect_groups(const std::deque<KnownGroup>& groups) override {
    const Grouping& grouping = joiner_.next->grouping();
    GroupIndex beyond(grouping);
    state_.group_matches.resize(groups.size());
    for (const KnownGroup& group : groups) {
      const std::optional<std::size_t> partner = partner_of(group.labels);
      if (!partner) continue;
      const Labels result = match(group.labels, *partner);
      const std::size_t number = beyond.add(result);
      if (number == groups_beyond_.size())
        groups_beyond_.push_back({group_labels(result, grouping), static_cast<std::uint32_t>(number)});
      state_.group_matches[group.number] = {*partner, &groups_beyond_[number]};
    }
    static_cast<void>(allowance_.keep(bytes_of(groups_beyond_.size(), 0)));  // A refusal spends it.
    return joiner_.next->expect_groups(groups_beyond_);
  }

  void accept_in(const KnownGroup& group, const Row& row) override {
    is_plain_ = is_plain_ && row.is_exact();
    if (is_plain_) joiner_.accept_in(group, row);
  }
  std::unique_ptr<GroupSink> fork() const override { return joiner_.fork(); }
  void merge(GroupSink& forked) override { joiner_.merge(forked); }

  JoinState state_;
  Joiner joiner_;
  const bool drops_name_;
  const bool counts_filtered_;
  const bool is_one_to_one_;
  RowSink& next_;
  Allowance& allowance_;
  GroupIndex index_;
  std::vector<bool> is_taken_;  // By a one-to-one match.
  absl::flat_hash_set<std::uint64_t> result_hashes_;
  bool is_plain_;
  std::deque<KnownGroup> groups_beyond_;
};

}  // namespace

std::unique_ptr<JoinStream> make_join_stream(const Binary& binary, const Matrix& one, const Dialect& dialect,
                                             RowSink& next, Allowance& allowance) {
  return std::make_unique<JoinInPassing>(binary, one, dialect, next, allowance);
}

}  // namespace sketchcar
