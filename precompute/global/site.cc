#include "precompute/global/site.h"

#include "precompute/leaves.h"
#include "precompute/tables/regrouper.h"
#include "precompute/tables/table_view.h"
#include "promql/functions/rows.h"
#include "promql/model/histogram_pool.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

Matcher having(const std::string& label) { return *Matcher::create(label, MatchType::kNotEqual, "", {}); }

/// As a dashboard's "All" does. Before Prometheus 3 it would miss a value with a line break.
bool is_wildcard(const Matcher& matcher) {
  return matcher.type() == MatchType::kRegex &&
         (matcher.value() == ".*" || matcher.value().starts_with(".*|$")) && matcher.matches("\n");
}

/// Also accepts a missing label. Nothing where that takes more than one matcher.
std::optional<Matcher> or_missing(const Matcher& matcher) {
  if (matcher.matches("")) return matcher;
  std::string pattern;
  if (matcher.type() == MatchType::kRegex) {
    pattern = "|(?:" + matcher.value() + ")";
  } else if (matcher.type() == MatchType::kEqual) {
    pattern = "|";
    for (const char c : matcher.value())
      pattern += std::string_view(R"(\.+*?()|[]{}^$)").find(c) != std::string::npos ? std::string{'\\', c}
                                                                                    : std::string{c};
  } else if (matcher.value().empty()) {
    pattern = "(?s:.*)";
  }
  const Result<Matcher> wider = Matcher::create(matcher.name(), MatchType::kRegex, pattern, {});
  return !pattern.empty() && wider.ok() ? std::optional(*wider) : std::nullopt;
}

ExprPtr with_own_selector(const Expr& expr, Selector selector) {
  Expr::Node node = expr.node;
  (expr.as<VectorSelector>() ? std::get<VectorSelector>(node).selector
                             : std::get<RangeSelector>(node).selector) = std::move(selector);
  return make_expr(std::move(node), expr.type);
}

/// The operand that is a selector, if `expr` must be its direct reader.
std::optional<std::size_t> read_operand(const Expr& expr) {
  const std::vector<ExprPtr> operands = children(expr);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]->as<RangeSelector>() || (operands[i]->as<VectorSelector>() && calls(expr, "timestamp")))
      return i;
  }
  return std::nullopt;
}

/// `expr`, which is a selector or its reader, with another selector.
ExprPtr reading(const Expr& expr, Selector selector) {
  const std::optional<std::size_t> index = read_operand(expr);
  if (!index) return with_own_selector(expr, std::move(selector));
  std::vector<ExprPtr> operands = children(expr);
  operands[*index] = with_own_selector(*operands[*index], std::move(selector));
  return with_children(expr, std::move(operands));
}

bool join_keeps(const Binary& join, const std::string& label) {
  const VectorMatching& matching = join.matching;
  const bool is_flipped = matching.group == VectorMatching::Group::kRight;
  const bool is_copied = std::ranges::count(matching.included, label) > 0;
  const bool is_reduced = !is_set_operator(join.op) && matching.group == VectorMatching::Group::kNone;
  return keeps_label(is_flipped != is_copied ? *join.right : *join.left, label) &&
         (!is_reduced || keeps({!matching.on, matching.labels}, label));
}

/// For rows that a site told apart only since one of them had an external label as its own.
Result<Matrix> joined(Matrix rows, const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  bool adds_up =
      aggregate != nullptr && (is_regroupable(aggregate->op) || aggregate->op == AggregateOp::kCountValues);
  for (std::size_t row = 0; row < rows.rows() && adds_up; ++row)
    adds_up = std::ranges::none_of(rows.values(row), is_histogram);
  if (adds_up) {
    Regrouper groups(is_regroupable(aggregate->op) ? aggregate->op : AggregateOp::kSum, rows.steps());
    for (std::size_t row = 0; row < rows.rows(); ++row) groups.add(rows.labels(row), rows.values(row));
    return groups.finish();
  }
  if (Result<Matrix> merged = merge_duplicates(std::move(rows)); merged.ok()) return merged;
  return Error{ErrorCode::kUnsupported,
               "two series differ only in that one has an external label itself; rename that label"};
}

}  // namespace

bool Site::may_match(const Selector& selector) const {
  return std::ranges::all_of(selector.matchers, [this](const Matcher& matcher) {
    const std::string_view value = labels.get(matcher.name());
    if (value.empty() || matcher.matches(value)) return true;
    const auto own = own_values.find(matcher.name());
    return own != own_values.end() &&
           (own->second.empty() ||
            std::ranges::any_of(own->second, [&](const std::string& one) { return matcher.matches(one); }));
  });
}

std::vector<Selector> Site::localised(const Selector& selector) const {
  std::vector<Selector> choices(1);
  std::vector<Matcher> narrow;  // They accept the site's value, but cannot be made to accept a missing label.
  const auto add = [&](const Matcher& matcher) {
    for (Selector& choice : choices) choice.matchers.push_back(matcher);
  };
  for (const Matcher& matcher : selector.matchers) {
    const std::string& name = matcher.name();
    const std::string_view value = labels.get(name);
    if (is_wildcard(matcher)) continue;
    if (value.empty() || !matcher.matches(value)) {
      add(matcher);
      if (!value.empty()) add(having(name));
    } else if (!own_values.contains(name)) {
      continue;
    } else if (const std::optional<Matcher> wider = or_missing(matcher)) {
      add(*wider);
    } else {
      narrow.push_back(matcher);
    }
  }
  for (const auto& [name, values] : own_values) {
    std::vector<Selector> lacking = choices;
    for (const Matcher& matcher : narrow) {
      if (matcher.name() == name) add(matcher);
    }
    if (lacking.front().matchers.size() == choices.front().matchers.size()) continue;
    for (Selector& choice : lacking) choice.matchers.push_back(Matcher::equal(name, ""));
    choices.insert(choices.end(), lacking.begin(), lacking.end());
  }
  // PromQL wants a matcher that a missing label fails.
  for (Selector& choice : choices) {
    if (std::ranges::all_of(choice.matchers, [](const Matcher& matcher) { return matcher.matches(""); }))
      choice.matchers.push_back(having(std::string(kNameLabel)));
  }
  return choices;
}

ExprPtr Site::rewritten(const ExprPtr& expr) const {
  std::vector<ExprPtr> operands = children(*expr);
  const std::optional<std::size_t> index = read_operand(*expr);
  const Selector* const selector = selector_of(index ? *operands[*index] : *expr);
  if (selector == nullptr) {
    for (ExprPtr& operand : operands) operand = rewritten(operand);
    return operands.empty() ? expr : with_children(*expr, std::move(operands));
  }
  ExprPtr either;
  for (Selector& choice : localised(*selector)) {
    const ExprPtr one = reading(*expr, std::move(choice));
    either = either ? make_expr(Binary{BinaryOp::kOr, either, one}) : one;
  }
  return either;
}

bool Site::may_match(const Expr& expr) const {
  return std::ranges::any_of(leaves_of(expr, kMinute, {}),
                             [this](const Leaf& leaf) { return may_match(*leaf.selector); });
}

bool keeps_label(const Expr& expr, const std::string& label) {
  if (selector_of(expr) != nullptr) return true;
  if (const auto* aggregate = expr.as<Aggregate>()) {
    const bool selects = is_ranking(expr) || aggregate->op == AggregateOp::kLimitk;
    return (selects || keeps(aggregate->grouping, label)) && keeps_label(*aggregate->inner, label);
  }
  const auto* binary = expr.as<Binary>();
  if (binary != nullptr && binary->left->type == binary->right->type) return join_keeps(*binary, label);
  return std::ranges::any_of(children(expr), [&](const ExprPtr& operand) {
    return operand->type != ValueType::kScalar && keeps_label(*operand, label);
  });
}

Labels with_site_labels(Labels labels, const Labels& site) {
  for (const auto& [name, value] : site) {
    if (labels.get(name).empty()) labels = labels.with(name, value);
  }
  return labels;
}

Result<Matrix> with_site_labels(Matrix rows, const Expr& expr, const Labels& site) {
  Labels kept = site;
  for (const auto& [name, value] : site) {
    if (!keeps_label(expr, std::string(name))) kept = kept.with(name, "");
  }
  bool may_repeat = false;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (const auto& [name, value] : kept) may_repeat |= rows.labels(row).get(name) == value;
    rows.set_labels(row, with_site_labels(rows.labels(row), kept));
  }
  return may_repeat ? joined(std::move(rows), expr) : std::move(rows);
}

}  // namespace sketchcar
