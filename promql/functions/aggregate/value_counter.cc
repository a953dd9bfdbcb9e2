// count_values.

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "promql/functions/aggregate/families.h"
#include "promql/functions/group_index.h"
#include "promql/functions/label_name.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

class ValueCounter final : public Collector {
 public:
  ValueCounter(const Aggregation& aggregation, std::string label)
      : label_(std::move(label)),
        grouping_(aggregation.aggregate.grouping),
        index_(grouping_),
        counts_(aggregation.steps),
        allowance_(aggregation.allowance),
        claim_(aggregation.allowance) {
    if (!grouping_.without) grouping_.labels.push_back(label_);
  }

  void accept(const Labels& labels, const Row& row) override {
    const std::size_t group = index_.add(labels);
    std::uint64_t last_bits = kStaleBits;
    std::size_t target = 0;
    for (std::size_t step = 0; step < row.values.size(); ++step) {
      const auto bits = std::bit_cast<std::uint64_t>(row.values[step]);
      if (bits == kStaleBits) continue;
      if (bits != last_bits) {
        if (!status_.ok()) return;
        target = row_for(group, labels, bits);
      }
      last_bits = bits;
      double& count = counts_.values(target)[step];
      count = is_absent(count) ? 1 : count + 1;
    }
  }

  std::size_t points_held() const override { return counts_.rows() * counts_.steps(); }
  /// One row may add a row for each of its steps, so these are claimed as they come.
  std::size_t bytes_needed() const override { return 0; }
  Result<Matrix> finish(Doubt) override {
    RETURN_IF_ERROR(status_);
    return std::move(counts_);
  }

 private:
  // Several keys share a row where the value's label overwrites a grouping label, or the values are NaNs.
  std::size_t row_for(std::size_t group, const Labels& labels, std::uint64_t bits) {
    const auto [by_value, is_new_value] = rows_by_value_.try_emplace({group, bits});
    if (is_new_value) {
      const std::string text = format_plain_float(std::bit_cast<double>(bits));
      const auto [by_labels, is_new_row] =
          rows_by_labels_.try_emplace(group_labels(labels.with(label_, text), grouping_), counts_.rows());
      if (is_new_row) {
        counts_.add_row(by_labels->first);
        if (allowance_ != nullptr) status_ = allowance_->keep_labels(by_labels->first.memory_bytes());
        if (counts_.rows() % kRowsPerClaim == 0) status_ = claim_.resize_for(counts_.rows(), counts_.steps());
      }
      by_value->second = by_labels->second;
    }
    return by_value->second;
  }

  std::string label_;
  Grouping grouping_;
  GroupIndex index_;
  Matrix counts_;
  Allowance* allowance_;
  Claim claim_;
  Status status_;
  absl::flat_hash_map<std::pair<std::size_t, std::uint64_t>, std::size_t> rows_by_value_;
  absl::flat_hash_map<Labels, std::size_t> rows_by_labels_;
};

}  // namespace

Result<std::unique_ptr<Collector>> make_value_counter(const Aggregation& aggregation) {
  const std::string& label = aggregation.aggregate.parameter->as<StringLiteral>()->value;
  if (!is_valid_label_name(label, aggregation.dialect)) {
    return make_error(ErrorCode::kExecution, "invalid label name {:?}", label);
  }
  return std::unique_ptr<Collector>(std::make_unique<ValueCounter>(aggregation, label));
}

}  // namespace sketchcar
