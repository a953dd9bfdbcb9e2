#include "promql/parser/time_syntax.h"

#include <cmath>

#include "promql/model/ascii.h"
#include "promql/model/number_text.h"
#include "promql/model/seconds.h"
#include "promql/parser/number_literal.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

constexpr PrometheusVersion kAtAndNegativeOffsets{2, 33};
constexpr PrometheusVersion kDurationExpressions{3, 4};
constexpr PrometheusVersion kDurationsAreRounded{3, 5};
constexpr PrometheusVersion kDurationExpressionsByDefault{3, 14};

constexpr std::int64_t kNanosPerMilli = 1'000'000;

Error unsupported(const Lexer& lexer, std::size_t offset, std::string message) {
  return lexer.error_at(offset, Error{ErrorCode::kUnsupported, std::move(message)});
}

Error duration_expression(const Lexer& lexer, std::size_t offset) {
  return unsupported(lexer, offset, "this duration expression is not evaluated locally");
}

bool at_numeric(const Lexer& lexer, TokenKind usual) {
  const TokenKind kind = lexer.peek().kind;
  const bool is_numeric = kind == TokenKind::kNumber || kind == TokenKind::kDuration;
  return kind == usual || (is_numeric && lexer.version() >= kDurationsAreNumbers);
}

// Newer versions pass every duration through float seconds. Where that leaves a fraction of a millisecond,
// or where a version might truncate it to the millisecond before, only Prometheus knows the window.
Result<Millis> to_millis(const Lexer& lexer, const Token& token) {
  if (lexer.version() < kDurationsAreNumbers) return token.duration;
  const double nanos = token.number * 1e9;
  if (!(nanos < 0x1p63)) return lexer.error_at(token.offset, "duration out of range");
  const Millis duration = std::llround(nanos) / kNanosPerMilli;
  const auto millis = static_cast<double>(duration);
  const bool is_whole = std::round(nanos) == millis * 1e6 && std::round(token.number * 1000) == millis;
  const bool survives_truncation = nanos >= millis * 1e6 && token.number * 1000 >= millis;
  if (is_whole && (survives_truncation || lexer.version() >= kDurationsAreRounded)) return duration;
  return unsupported(lexer, token.offset,
                     fmt::format("duration {} is not a whole number of milliseconds in Prometheus {}",
                                 token.text, lexer.version().to_string()));
}

bool at_duration_function(const Lexer& lexer) {
  constexpr std::string_view kNames[] = {"step", "range", "min", "max", "min_of", "max_of"};
  return lexer.version() >= kDurationFunctions && std::ranges::any_of(kNames, [&](std::string_view name) {
           return equals_ignoring_case(lexer.peek().text, name);
         });
}

std::optional<BinaryOp> arithmetic_at(const Lexer& lexer) {
  const std::optional<BinaryOp> op = find_binary_op(lexer.peek().spelling);
  return op && *op <= BinaryOp::kPower && lexer.version() >= kDurationExpressions ? op : std::nullopt;
}

double calculate(BinaryOp op, double left, double right) {
  switch (op) {
    case BinaryOp::kAdd: return left + right;
    case BinaryOp::kSubtract: return left - right;
    case BinaryOp::kMultiply: return left * right;
    case BinaryOp::kDivide: return right != 0 ? left / right : NAN;
    case BinaryOp::kModulo: return std::fmod(left, right);
    default: return std::pow(left, right);
  }
}

/// In seconds. NaN for what only Prometheus is to judge: a function, a fault or deep nesting.
class DurationArithmetic {
 public:
  explicit DurationArithmetic(Lexer& lexer) : lexer_(lexer) {}

  double operand() {
    constexpr int kMostOperands = 100;
    if (++operands_ > kMostOperands) return NAN;
    if (lexer_.at("-") || lexer_.at("+")) {
      const double sign = lexer_.take().spelling == "-" ? -1 : 1;
      return sign * rest(operand(), kPowerPrecedence);
    }
    if (!lexer_.accept("(")) return at_numeric(lexer_, TokenKind::kDuration) ? lexer_.take().number : NAN;
    const double inner = rest(operand());
    return lexer_.accept(")") ? inner : NAN;
  }

  double rest(double left, int min_precedence = 0) {
    for (auto op = arithmetic_at(lexer_); op && precedence(*op) >= min_precedence && !std::isnan(left);
         op = arithmetic_at(lexer_)) {
      lexer_.take();
      const double right = rest(operand(), std::min(precedence(*op) + 1, kPowerPrecedence));
      left = std::isnan(right) ? right : calculate(*op, left, right);
    }
    return left;
  }

 private:
  Lexer& lexer_;
  int operands_ = 0;
};

Result<Millis> calculated(const Lexer& lexer, std::size_t offset, double seconds) {
  const double millis = seconds * kSecond;
  const bool is_whole = std::abs(seconds) < 0x1p63 / 1e9 && millis == std::trunc(millis);
  if (!is_whole || lexer.version() < kDurationExpressionsByDefault) return duration_expression(lexer, offset);
  return static_cast<Millis>(millis);
}

Result<Millis> parse_signed_duration(Lexer& lexer, std::string_view context) {
  const bool has_expressions = lexer.version() >= kDurationExpressions;
  const std::size_t offset = lexer.peek().offset;
  Millis sign = lexer.version() >= kAtAndNegativeOffsets && lexer.accept("-") ? -1 : 1;
  while (has_expressions && (lexer.at("+") || lexer.at("-"))) {
    if (lexer.take().spelling == "-") sign = -sign;
  }
  if (has_expressions && lexer.at("("))
    return calculated(lexer, offset, static_cast<double>(sign) * DurationArithmetic(lexer).operand());
  if (at_duration_function(lexer)) return duration_expression(lexer, offset);
  if (!at_numeric(lexer, TokenKind::kDuration)) {
    return lexer.unexpected(context,
                            lexer.version() >= kDurationsAreNumbers ? "number or duration" : "duration");
  }
  ASSIGN_OR_RETURN(const Millis duration, to_millis(lexer, lexer.take()));
  return sign * duration;
}

Result<Millis> parse_positive_duration(Lexer& lexer) {
  const std::size_t offset = lexer.peek().offset;
  ASSIGN_OR_RETURN(Millis duration, parse_signed_duration(lexer, "subquery selector"));
  if (arithmetic_at(lexer)) {
    // Its sign would bind less tightly than a power.
    if (duration < 0 && lexer.at("^")) return duration_expression(lexer, offset);
    ASSIGN_OR_RETURN(duration,
                     calculated(lexer, offset, DurationArithmetic(lexer).rest(to_seconds(duration))));
  }
  if (duration <= 0) return lexer.error_at(offset, "duration must be greater than 0");
  return duration;
}

Status parse_offset(Lexer& lexer, std::size_t expression_offset, TimeShift& shift) {
  const std::size_t offset = lexer.peek().offset;
  ASSIGN_OR_RETURN(const Millis duration, parse_signed_duration(lexer, "offset"));
  if (duration == 0 && lexer.version() < kDurationsAreRounded) {
    return lexer.error_at(offset, "duration must be greater than 0");
  }
  if (shift.offset != 0) return lexer.error_at(expression_offset, "offset may not be set multiple times");
  shift.offset = duration;
  return {};
}

Result<Millis> parse_timestamp(Lexer& lexer, std::size_t expression_offset) {
  const bool is_negative = lexer.accept("-");
  if (!is_negative) lexer.accept("+");
  if (!at_numeric(lexer, TokenKind::kNumber)) return lexer.unexpected("@", "timestamp");
  const double seconds = (is_negative ? -1 : 1) * lexer.take().number;
  constexpr Millis kFurthest = kEndOfTime / 4;
  if (!(std::abs(seconds * 1000) <= static_cast<double>(kFurthest))) {
    return lexer.error_at(expression_offset, fmt::format("timestamp out of bounds for @ modifier: {}",
                                                         format_plain_float(seconds)));
  }
  return static_cast<Millis>(std::llround(seconds * 1000));
}

Status parse_anchor(Lexer& lexer, std::size_t expression_offset, TimeShift& shift) {
  const bool was_set = shift.anchor != TimeShift::Anchor::kNone;
  if (lexer.at("start") || lexer.at("end")) {
    shift.anchor = lexer.take().spelling == "start" ? TimeShift::Anchor::kStart : TimeShift::Anchor::kEnd;
    if (!lexer.accept("(") || !lexer.accept(")")) return lexer.unexpected("@", "timestamp");
  } else {
    shift.anchor = TimeShift::Anchor::kTime;
    ASSIGN_OR_RETURN(shift.anchor_time, parse_timestamp(lexer, expression_offset));
  }
  if (was_set) return lexer.error_at(expression_offset, "@ <timestamp> may not be set multiple times");
  return {};
}

}  // namespace

Result<Brackets> parse_brackets(Lexer& lexer) {
  lexer.take();
  Brackets brackets;
  ASSIGN_OR_RETURN(brackets.range, parse_positive_duration(lexer));
  if (lexer.accept("]")) return brackets;
  if (!lexer.accept(":")) return lexer.unexpected("subquery or range", R"(":" or "]")");
  brackets.step = 0;
  if (!lexer.at("]")) {
    ASSIGN_OR_RETURN(brackets.step, parse_positive_duration(lexer));
  }
  if (!lexer.accept("]")) return lexer.unexpected("subquery selector", R"("]")");
  return brackets;
}

Status parse_time_modifier(Lexer& lexer, std::size_t expression_offset, TimeShift& shift) {
  if (lexer.accept("offset")) return parse_offset(lexer, expression_offset, shift);
  if (lexer.version() < kAtAndNegativeOffsets) {
    return unsupported(lexer, lexer.peek().offset, "@ modifier is disabled");
  }
  lexer.take();
  return parse_anchor(lexer, expression_offset, shift);
}

}  // namespace sketchcar
