// Arithmetic and comparison between two vectors.

#include <absl/container/flat_hash_set.h>

#include <set>

#include "promql/functions/group_index.h"
#include "promql/functions/group_sink.h"
#include "promql/functions/operators.h"
#include "promql/functions/operators/matching.h"
#include "promql/functions/operators/row_operator.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// What each match copies from the "one" side.
std::size_t included_bytes(const Binary& binary, const Labels& one) {
  std::size_t bytes = 0;
  for (const std::string& name : binary.matching.included) bytes += name.size() + one.get(name).size();
  return bytes;
}

Labels result_labels(const Binary& binary, bool drops_name, const Labels& many, const Labels& one) {
  const VectorMatching& matching = binary.matching;
  Labels labels = drops_name ? many.without_name() : many;
  if (matching.group == VectorMatching::Group::kNone)
    return matching.on ? labels.keeping(matching.labels) : labels.dropping(matching.labels);
  for (const std::string& name : matching.included) labels = labels.with(name, one.get(name));
  return binary.returns_bool ? labels.without_name() : labels;
}

/// In a one-to-one match, the left side plays the "many".
class Join {
 public:
  Join(const Binary& binary, const Matrix& left, const Matrix& right, const Dialect& dialect)
      : binary_(binary),
        is_swapped_(binary.matching.group == VectorMatching::Group::kRight),
        is_one_to_one_(binary.matching.group == VectorMatching::Group::kNone),
        drops_name_(drops_name(binary, dialect)),
        many_(is_swapped_ ? right : left),
        one_(is_swapped_ ? left : right),
        index_(binary.matching),
        combine_(binary, left.steps(), /*keeps_right=*/false),
        result_(left.steps()) {}

  Result<Matrix> run(Allowance& allowance) {
    RETURN_IF_ERROR(index_one_side());
    result_.reserve(many_.rows());
    Claim claim(&allowance);
    for (std::size_t row = 0; row < many_.rows(); ++row) {
      const std::optional<std::size_t> number = index_.find(many_.labels(row));
      if (!number) continue;
      Key& key = keys_[*number];
      for (const std::size_t partner : key.partners) {
        RETURN_IF_ERROR(allowance.keep_labels(included_bytes(binary_, one_.labels(partner))));
        RETURN_IF_ERROR(emit(row, partner, key));
      }
      // A row whose partner changes over time gives a row for each.
      if (result_.rows() > many_.rows()) RETURN_IF_ERROR(claim.resize_for(result_.rows(), result_.steps()));
    }
    Result<Matrix> merged = merge_duplicates(std::move(result_));
    if (merged.ok() || is_one_to_one_) return merged;
    return Error{ErrorCode::kExecution,
                 "multiple matches for labels: grouping labels must ensure unique matches"};
  }

 private:
  struct Key {
    std::vector<std::size_t> partners;  // Rows of the "one" side.
    std::vector<std::size_t> outputs;   // Rows of the result, in a one-to-one match.
  };

  Status index_one_side() {
    std::size_t most_partners = 0;
    for (std::size_t row = 0; row < one_.rows(); ++row) {
      const std::size_t number = index_.add(one_.labels(row));
      if (number == keys_.size()) keys_.emplace_back();
      keys_[number].partners.push_back(row);
      most_partners = std::max(most_partners, keys_[number].partners.size());
    }
    result_.doubt.delta = many_.doubt.delta + union_bound(one_.doubt.delta, most_partners);
    if (most_partners < 2) return {};
    std::vector<double> any_of_many(many_.steps(), absent_value());
    for (std::size_t row = 0; row < many_.rows(); ++row) overlay(many_.row(row).values, any_of_many);
    for (const Key& key : keys_) RETURN_IF_ERROR(check_unique(key, any_of_many));
    return {};
  }

  /// Prometheus looks for duplicates only at steps where the other side has something.
  Status check_unique(const Key& key, std::span<const double> any_of_many) const {
    for (std::size_t step = 0; step < any_of_many.size() && key.partners.size() > 1; ++step) {
      if (is_absent(any_of_many[step])) continue;
      const Labels* first = nullptr;
      for (const std::size_t row : key.partners) {
        if (is_absent(one_.row(row).values[step])) continue;
        if (first != nullptr) return duplicate_error(*first, one_.labels(row));
        first = &one_.labels(row);
      }
    }
    return {};
  }

  Error duplicate_error(const Labels& first, const Labels& second) const {
    const Labels group = group_labels(first, {!binary_.matching.on, binary_.matching.labels});
    return make_error(
        ErrorCode::kExecution,
        "found duplicate series for the match group {} on the {} hand-side of the operation: "
        "[{}, {}];many-to-many matching not allowed: matching labels must be unique on one side",
        group.to_string(), is_swapped_ ? "left" : "right", second.to_string(), first.to_string());
  }

  Status emit(std::size_t row, std::size_t partner, Key& key) {
    ASSIGN_OR_RETURN(const Row values, is_swapped_ ? combine_(one_.row(partner), many_.row(row))
                                                   : combine_(many_.row(row), one_.row(partner)));
    if (result_.doubt.delta == 0 && !has_values(values.values)) return {};
    if (is_one_to_one_) {
      for (const std::size_t earlier : key.outputs) {
        if (!overlap(result_.values(earlier), values.values)) continue;
        return Error{
            ErrorCode::kExecution,
            "multiple matches for labels: many-to-one matching must be explicit (group_left/group_right)"};
      }
      key.outputs.push_back(result_.rows());
    }
    result_.accept(result_labels(binary_, drops_name_, many_.labels(row), one_.labels(partner)), values);
    return {};
  }

  const Binary& binary_;
  bool is_swapped_;
  bool is_one_to_one_;
  bool drops_name_;
  const Matrix& many_;
  const Matrix& one_;
  GroupIndex index_;
  std::vector<Key> keys_;
  RowOperator combine_;
  Matrix result_;
};

/// Where the rows of one known group go.
struct GroupMatch {
  std::size_t partner = 0;
  const KnownGroup* beyond = nullptr;  // Its group after the join. Null where it has no partner.
};

/// Joins exact rows whose groups have been matched already, and adds them to `next`.
class JoinByGroup : public GroupSink {
 public:
  JoinByGroup(const Binary& binary, const Matrix& one, const Grouping& grouping,
              const std::vector<GroupMatch>& matches)
      : binary_(binary),
        one_(one),
        grouping_(grouping),
        matches_(matches),
        combine_(binary, one.steps(), false) {}

  const Grouping& grouping() const override { return grouping_; }

  void accept_in(const KnownGroup& group, const Row& row) override {
    const GroupMatch match = matches_[group.number];
    if (match.beyond == nullptr) return;
    if (const Row values = joined(row, match.partner); has_values(values.values))
      next_groups_->accept_in(*match.beyond, values);
  }

  std::unique_ptr<GroupSink> fork() const override {
    auto forked = std::make_unique<JoinByGroup>(binary_, one_, grouping_, matches_);
    forked->own_next_ = next_groups_->fork();
    forked->next_groups_ = forked->own_next_.get();
    return forked->own_next_ ? std::move(forked) : nullptr;
  }
  void merge(GroupSink& forked) override {
    next_groups_->merge(*dynamic_cast<JoinByGroup&>(forked).own_next_);
  }

 protected:
  Row joined(const Row& row, std::size_t partner) {
    return *(binary_.matching.group == VectorMatching::Group::kRight ? combine_(one_.row(partner), row)
                                                                     : combine_(row, one_.row(partner)));
  }

  const Binary& binary_;
  const Matrix& one_;
  GroupSink* next_groups_ = nullptr;

 private:
  const Grouping& grouping_;
  const std::vector<GroupMatch>& matches_;
  RowOperator combine_;
  std::unique_ptr<GroupSink> own_next_;  // In a fork.
};

class JoinInPassing final : public JoinStream, private JoinByGroup {
 public:
  JoinInPassing(const Binary& binary, const Matrix& one, const Dialect& dialect, RowSink& next,
                Allowance& allowance)
      : JoinByGroup(binary, one, labels_read_, group_matches_),
        drops_name_(drops_name(binary, dialect)),
        next_(next),
        allowance_(allowance),
        index_(binary.matching),
        is_taken_(one.rows()) {
    is_plain_ = one.is_exact() && one.doubt.rank == 0 && one.doubt.delta == 0;
    for (std::size_t row = 0; row < one.rows() && is_plain_; ++row)
      is_plain_ = index_.add(one.labels(row)) == row;
  }

  bool is_plain() const override { return is_plain_; }
  void expect(std::size_t rows) override { next_.expect(rows); }

  void accept(const Labels& labels, const Row& row) override {
    is_plain_ = is_plain_ && row.is_exact();
    const std::optional<std::size_t> partner = partner_of(labels);
    if (!partner) return;
    const Row values = joined(row, *partner);
    if (!has_values(values.values)) return;
    const Labels result = result_labels(binary_, drops_name_, labels, one_.labels(*partner));
    is_plain_ = result_hashes_.insert(result.hash()).second && !is_taken_[*partner];
    is_taken_[*partner] = binary_.matching.group == VectorMatching::Group::kNone;
    next_.accept(result, values);
  }

  // Series that agree in all the labels that the join and the aggregation read go the same way.
  GroupSink* by_group() override {
    const VectorMatching& matching = binary_.matching;
    if (next_groups_ != nullptr) return this;
    GroupSink* const groups = next_.by_group();
    if (groups == nullptr || groups->grouping().without || !matching.on ||
        matching.group == VectorMatching::Group::kNone)
      return nullptr;
    std::set<std::string> names(matching.labels.begin(), matching.labels.end());
    names.insert(matching.included.begin(), matching.included.end());
    names.insert(groups->grouping().labels.begin(), groups->grouping().labels.end());
    labels_read_.labels.assign(names.begin(), names.end());
    next_groups_ = groups;
    return this;
  }

 private:
  std::optional<std::size_t> partner_of(const Labels& labels) {
    const std::optional<std::size_t> partner = is_plain_ ? index_.find(labels) : std::nullopt;
    return partner && allowance_.keep_labels(included_bytes(binary_, one_.labels(*partner))).ok()
               ? partner
               : std::nullopt;
  }

  // The series of a group differ in labels that the join keeps. So results can be the same only if those of
  // two groups are.
  std::size_t expect_groups(const std::deque<KnownGroup>& groups) override {
    const Grouping& grouping = next_groups_->grouping();
    GroupIndex beyond(grouping);
    group_matches_.resize(groups.size());
    for (const KnownGroup& group : groups) {
      const std::optional<std::size_t> partner = partner_of(group.labels);
      if (!partner) continue;
      const Labels result = result_labels(binary_, drops_name_, group.labels, one_.labels(*partner));
      is_plain_ = result_hashes_.insert(result.hash()).second;
      const std::size_t number = beyond.add(result);
      if (number == groups_beyond_.size())
        groups_beyond_.push_back({group_labels(result, grouping), static_cast<std::uint32_t>(number)});
      group_matches_[group.number] = {*partner, &groups_beyond_[number]};
    }
    return next_groups_->expect_groups(groups_beyond_);
  }

  void accept_in(const KnownGroup& group, const Row& row) override {
    is_plain_ = is_plain_ && row.is_exact();
    if (is_plain_) JoinByGroup::accept_in(group, row);
  }

  const bool drops_name_;
  RowSink& next_;
  Allowance& allowance_;
  GroupIndex index_;
  std::vector<bool> is_taken_;  // By a one-to-one match.
  absl::flat_hash_set<std::uint64_t> result_hashes_;
  bool is_plain_ = true;
  Grouping labels_read_;
  std::vector<GroupMatch> group_matches_;
  std::deque<KnownGroup> groups_beyond_;
};

}  // namespace

std::unique_ptr<JoinStream> make_join_stream(const Binary& binary, const Matrix& one, const Dialect& dialect,
                                             RowSink& next, Allowance& allowance) {
  return std::make_unique<JoinInPassing>(binary, one, dialect, next, allowance);
}

Result<Matrix> join_vectors(const Binary& binary, const Matrix& left, const Matrix& right,
                            const Dialect& dialect, Allowance& allowance) {
  return Join(binary, left, right, dialect).run(allowance);
}

}  // namespace sketchcar
