// Arithmetic and comparison between two vectors.

#include "promql/functions/group_index.h"
#include "promql/functions/operators/matching.h"
#include "promql/functions/operators/row_operator.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

/// In a one-to-one match, the left side plays the "many".
class Join {
 public:
  Join(const Binary& binary, const Matrix& left, const Matrix& right, bool drops_name,
       HistogramWorkspace* histograms)
      : binary_(binary),
        is_swapped_(binary.matching.group == VectorMatching::Group::kRight),
        is_one_to_one_(binary.matching.group == VectorMatching::Group::kNone),
        drops_name_(drops_name),
        many_(is_swapped_ ? right : left),
        one_(is_swapped_ ? left : right),
        index_(binary.matching),
        combine_(binary, left.steps(), /*keeps_right=*/false, histograms),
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

}  // namespace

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

Result<Matrix> join_vectors(const Binary& binary, const Matrix& left, const Matrix& right,
                            const Dialect& dialect, Allowance& allowance, HistogramWorkspace* histograms) {
  if (counts_filtered_matches(binary, dialect)) {
    const Binary unfiltered{.op = BinaryOp::kAnd, .matching = binary.matching};
    RETURN_IF_ERROR(Join(unfiltered, left, right, /*drops_name=*/false, nullptr).run(allowance));
  }
  return Join(binary, left, right, drops_name(binary, dialect), histograms).run(allowance);
}

}  // namespace sketchcar
