#include "promql/parser/parser.h"

#include "promql/model/ascii.h"
#include "promql/parser/inspect.h"
#include "promql/parser/label_syntax.h"
#include "promql/parser/lexer.h"
#include "promql/parser/number_literal.h"
#include "promql/parser/string_literal.h"
#include "promql/parser/time_syntax.h"
#include "promql/parser/type_check.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

// Every later pass recurses over the tree, so its height is bounded. Parentheses add to the parser's own
// depth alone, and the printer writes at most one pair a level.
constexpr int kMaxHeight = 500;
constexpr int kMaxRecursion = 2 * kMaxHeight;

constexpr PrometheusVersion kAtan2{2, 31};
constexpr PrometheusVersion kExtendedSelectors{3, 7};
constexpr PrometheusVersion kTrimOperators{3, 11};

/// Words that a parenthesis follows, and of which no tree is made: the version that brought each.
constexpr std::pair<std::string_view, PrometheusVersion> kForeignWords[] = {
    {"limit_ratio", {2, 54}},    {"info", {3, 0}},        {"fill", {3, 10}},
    {"fill_left", {3, 10}},      {"fill_right", {3, 10}}, {"histogram_quantiles", {3, 11}},
    {"start", {3, 12}},          {"end", {3, 12}},        {"range", {3, 12}},
    {"step", {3, 12}},           {"min_of", {3, 13}},     {"max_of", {3, 13}},
    {"start_timestamp", {3, 14}}};

PrometheusVersion first_version_with(AggregateOp op) {
  if (op == AggregateOp::kLimitk) return {2, 54};
  return {2, op == AggregateOp::kGroup ? 20 : 0};
}

bool can_name_metric(const Token& token) {
  if (token.kind != TokenKind::kKeyword) {
    return token.kind == TokenKind::kIdentifier || token.kind == TokenKind::kMetricIdentifier;
  }
  const std::string_view word = token.spelling;
  return word != "on" && word != "ignoring" && word != "bool" && word != "atan2" &&
         !word.starts_with("group_");
}

int height_above(std::span<const Parsed> operands) {
  int height = 0;
  for (const Parsed& operand : operands) height = std::max(height, operand.height);
  return height + 1;
}

/// Precedence climbing. As in Prometheus, a syntax error anywhere is reported before any type error.
class Parser {
 public:
  Parser(std::string_view query, PrometheusVersion version, Allowance* allowance)
      : lexer_(query, version, allowance) {}

  Result<ExprPtr> parse() {
    if (lexer_.peek().kind == TokenKind::kEnd) return empty_query();
    ASSIGN_OR_RETURN(Parsed whole, parse_expression());
    if (lexer_.peek().kind != TokenKind::kEnd) return lexer_.unexpected();
    if (first_fault_) return lexer_.error_at(first_fault_->offset, first_fault_->error);
    return std::move(whole.expr);
  }

 private:
  Result<Parsed> parse_expression(int min_precedence = 0) {
    if (++recursion_ > kMaxRecursion) return too_deep();
    ASSIGN_OR_RETURN(Parsed left, lexer_.at("-") || lexer_.at("+") ? parse_signed() : parse_modified());
    while (left.height <= kMaxHeight) {
      const std::optional<BinaryOp> op = find_binary_op(lexer_.peek().spelling);
      if (!op || precedence(*op) < min_precedence) {
        --recursion_;
        return left;
      }
      ASSIGN_OR_RETURN(left, parse_binary(*op, left));
    }
    return too_deep();
  }

  Result<Parsed> parse_binary(BinaryOp op, const Parsed& left) {
    if (op == BinaryOp::kAtan2 && lexer_.version() < kAtan2) return lexer_.unexpected();
    const std::size_t operator_offset = lexer_.take().offset;
    if ((op == BinaryOp::kLess || op == BinaryOp::kGreater) && lexer_.at("/") &&
        lexer_.peek().offset == operator_offset + 1 && lexer_.version() >= kTrimOperators)
      return foreign(operator_offset, "trimming histograms");
    Binary binary{.op = op, .left = left.expr, .returns_bool = lexer_.accept("bool")};
    ASSIGN_OR_RETURN(binary.matching, parse_vector_matching(lexer_));
    ASSIGN_OR_RETURN(const Parsed right, parse_expression(std::min(precedence(op) + 1, kPowerPrecedence)));
    binary.right = right.expr;
    note(check_binary(binary, left, right, operator_offset));
    const int scalars =
        int{left.expr->type == ValueType::kScalar} + int{right.expr->type == ValueType::kScalar};
    if (scalars > 0) binary.matching = {};
    return Parsed{make_expr(std::move(binary), scalars == 2 ? ValueType::kScalar : ValueType::kVector),
                  left.offset, std::max(left.height, right.height) + 1};
  }

  Result<Parsed> parse_signed() {
    const bool is_negated = lexer_.at("-");
    const std::size_t offset = lexer_.take().offset;
    ASSIGN_OR_RETURN(const Parsed inner, parse_expression(kPowerPrecedence));
    note(check_sign(inner, offset));
    if (!is_negated) return Parsed{inner.expr, offset, inner.height, false, true};
    if (const auto* number = inner.expr->as<NumberLiteral>()) {
      return Parsed{make_expr(NumberLiteral{-number->value}, ValueType::kScalar), offset};
    }
    return Parsed{make_expr(Negation{inner.expr}, inner.expr->type), offset, inner.height + 1};
  }

  // A primary expression with any ranges, offsets and anchors after it.
  Result<Parsed> parse_modified() {
    ASSIGN_OR_RETURN(Parsed operand, parse_primary());
    while (operand.height <= kMaxHeight && (lexer_.at("[") || lexer_.at("offset") || lexer_.at("@"))) {
      ASSIGN_OR_RETURN(operand, lexer_.at("[") ? parse_range(operand) : parse_shift(operand));
    }
    const Token& next = lexer_.peek();
    if (next.kind == TokenKind::kIdentifier && lexer_.version() >= kExtendedSelectors &&
        (equals_ignoring_case(next.text, "anchored") || equals_ignoring_case(next.text, "smoothed")))
      return foreign(next.offset, std::string(next.text));
    return operand;
  }

  Result<Parsed> parse_range(const Parsed& inner) {
    const std::size_t offset = lexer_.peek().offset;
    ASSIGN_OR_RETURN(const Brackets brackets, parse_brackets(lexer_));
    if (brackets.step) {
      note(check_subquery(inner));
      return Parsed{make_expr(Subquery{inner.expr, brackets.range, *brackets.step}, ValueType::kMatrix),
                    inner.offset, inner.height + 1};
    }
    const auto* vector = inner.in_parentheses ? nullptr : inner.expr->as<VectorSelector>();
    if (vector == nullptr) return lexer_.error_at(offset, "ranges only allowed for vector selectors");
    if (vector->shift.offset != 0) return lexer_.error_at(offset, "no offset modifiers allowed before range");
    if (vector->shift.anchor == TimeShift::Anchor::kTime) {
      return lexer_.error_at(offset, "no @ modifiers allowed before range");
    }
    return Parsed{
        make_expr(RangeSelector{vector->selector, brackets.range, vector->shift}, ValueType::kMatrix),
        inner.offset};
  }

  Result<Parsed> parse_shift(const Parsed& inner) {
    Expr::Node node = inner.expr->node;
    TimeShift* const shift = inner.in_parentheses ? nullptr : shift_of(node);
    if (shift == nullptr) {
      return lexer_.error_at(inner.offset, std::string(lexer_.peek().spelling) +
                                               " modifier must be preceded by an instant vector selector or "
                                               "range vector selector or a subquery");
    }
    RETURN_IF_ERROR(parse_time_modifier(lexer_, inner.offset, *shift));
    return Parsed{make_expr(std::move(node), inner.expr->type), inner.offset, inner.height};
  }

  Result<Parsed> parse_primary() {
    const TokenKind kind = lexer_.peek().kind;
    const std::size_t offset = lexer_.peek().offset;
    if (kind == TokenKind::kNumber ||
        (kind == TokenKind::kDuration && lexer_.version() >= kDurationsAreNumbers)) {
      return Parsed{make_expr(NumberLiteral{lexer_.take().number}, ValueType::kScalar), offset};
    }
    if (kind == TokenKind::kString) {
      return Parsed{make_expr(StringLiteral{lexer_.take().string}, ValueType::kString), offset};
    }
    if (lexer_.at("{")) return parse_selector({}, offset);
    if (can_name_metric(lexer_.peek())) return parse_named(lexer_.take());
    if (!lexer_.accept("(")) return lexer_.unexpected();
    ASSIGN_OR_RETURN(const Parsed inner, parse_expression());
    if (!lexer_.accept(")")) return lexer_.unexpected();
    return Parsed{inner.expr, offset, inner.height, true, inner.has_plus_sign};
  }

  // What follows a word decides whether it names an aggregation, a function or a metric.
  Result<Parsed> parse_named(const Token& name) {
    if (lexer_.at("(") || lexer_.at("by") || lexer_.at("without")) {
      const std::optional<AggregateOp> op = find_aggregate_op(name.spelling);
      if (op && lexer_.version() >= first_version_with(*op)) return parse_aggregate(*op, name.offset);
      if (is_foreign(name)) return foreign(name.offset, std::string(name.text) + "()");
    }
    if (name.kind == TokenKind::kIdentifier && lexer_.at("(")) return parse_call(name);
    return parse_selector(name.text, name.offset);
  }

  Result<Parsed> parse_selector(std::string_view name, std::size_t offset) {
    std::vector<Matcher> matchers;
    if (!name.empty()) matchers.push_back(Matcher::equal(std::string(kNameLabel), std::string(name)));
    if (lexer_.at("{")) RETURN_IF_ERROR(parse_matchers(lexer_, matchers));
    note(check_selector(name, std::span(matchers).subspan(name.empty() ? 0 : 1), offset));
    return Parsed{make_expr(VectorSelector{{std::move(matchers)}}), offset};
  }

  Result<Parsed> parse_call(const Token& name) {
    const Signature* const signature = find_signature(name.text, lexer_.version());
    if (signature == nullptr)
      return lexer_.error_at(name.offset, "unknown function with name " + quote(name.text));
    ASSIGN_OR_RETURN(const std::vector<Parsed> arguments, parse_arguments());
    note(check_call(*signature, arguments, name.offset));
    Call call{std::string(name.text)};
    for (const Parsed& argument : arguments) call.arguments.push_back(argument.expr);
    return Parsed{make_expr(std::move(call), signature->result_type()), name.offset, height_above(arguments)};
  }

  Result<Parsed> parse_aggregate(AggregateOp op, std::size_t offset) {
    ASSIGN_OR_RETURN(std::optional<Grouping> grouping, parse_grouping(lexer_));
    if (!lexer_.at("(")) return lexer_.unexpected("aggregation");
    ASSIGN_OR_RETURN(const std::vector<Parsed> arguments, parse_arguments());
    if (!grouping) {
      ASSIGN_OR_RETURN(grouping, parse_grouping(lexer_));
    }
    const std::size_t wanted = parameter_type(op) ? 2 : 1;
    if (arguments.empty()) return lexer_.error_at(offset, "no arguments for aggregate expression provided");
    if (arguments.size() != wanted) {
      return lexer_.error_at(offset,
                             fmt::format("wrong number of arguments for aggregate expression provided, "
                                         "expected {}, got {}",
                                         wanted, arguments.size()));
    }
    note(check_aggregate(op, arguments));
    return Parsed{make_expr(Aggregate{op, std::move(grouping).value_or(Grouping()),
                                      wanted == 2 ? arguments[0].expr : nullptr, arguments.back().expr}),
                  offset, height_above(arguments)};
  }

  Result<std::vector<Parsed>> parse_arguments() {
    lexer_.take();
    std::vector<Parsed> arguments;
    while (!lexer_.accept(")")) {
      const std::size_t comma_offset = lexer_.peek().offset;
      if (!arguments.empty() && !lexer_.accept(",")) return lexer_.unexpected();
      if (lexer_.at(")"))
        return lexer_.error_at(comma_offset, "trailing commas not allowed in function call args");
      ASSIGN_OR_RETURN(Parsed argument, parse_expression());
      arguments.push_back(std::move(argument));
    }
    return arguments;
  }

  bool is_foreign(const Token& name) const {
    return std::ranges::any_of(kForeignWords, [&](const auto& word) {
      return equals_ignoring_case(name.text, word.first) && lexer_.version() >= word.second;
    });
  }

  Error foreign(std::size_t offset, const std::string& construct) const {
    return lexer_.error_at(offset, Error{ErrorCode::kUnsupported, construct + " is not evaluated locally"});
  }

  void note(TypeCheck check) {
    if (!first_fault_) first_fault_ = std::move(check);
  }

  Error empty_query() const {
    return make_error(ErrorCode::kBadData, "{}: parse error: no expression found in input",
                      lexer_.version().major >= 3 ? "unknown position" : "1:1");
  }

  Error too_deep() const {
    return lexer_.error_at(
        lexer_.peek().offset,
        make_error(ErrorCode::kTooLarge, "the query nests or chains more than {} levels deep", kMaxHeight));
  }

  Lexer lexer_;
  TypeCheck first_fault_;
  int recursion_ = 0;
};

}  // namespace

Result<ExprPtr> parse_query(std::string_view text, PrometheusVersion version, Allowance* allowance) {
  return Parser(text, version, allowance).parse();
}

}  // namespace sketchcar
