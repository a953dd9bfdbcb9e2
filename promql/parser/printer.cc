#include "promql/parser/printer.h"

#include <algorithm>
#include <cmath>

#include "promql/model/ascii.h"
#include "promql/model/time_text.h"
#include "promql/parser/string_literal.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

constexpr int kSignPrecedence = kPowerPrecedence - 1;
constexpr int kAtomPrecedence = kPowerPrecedence + 1;

bool is_identifier(std::string_view name, bool allows_colons) {
  const auto fits = [allows_colons](char c) { return is_word_character(c) || (allows_colons && c == ':'); };
  return !name.empty() && !is_digit(name[0]) && std::all_of(name.begin(), name.end(), fits);
}

bool is_signed(const Expr& expr) {
  const auto* number = expr.as<NumberLiteral>();
  return number != nullptr ? std::signbit(number->value) && !std::isnan(number->value)
                           : expr.as<Negation>() != nullptr;
}

int precedence_of(const Expr& expr) {
  if (const auto* binary = expr.as<Binary>()) return precedence(binary->op);
  return is_signed(expr) ? kSignPrecedence : kAtomPrecedence;
}

// The matcher that can be written as a bare name before the braces, or null.
const Matcher* bare_name(const Selector& selector) {
  const auto is_on_name = [](const Matcher& matcher) { return matcher.name() == kNameLabel; };
  if (std::count_if(selector.matchers.begin(), selector.matchers.end(), is_on_name) != 1) return nullptr;
  const Matcher& matcher = *std::find_if(selector.matchers.begin(), selector.matchers.end(), is_on_name);
  const std::string& name = matcher.value();
  const bool is_plain = is_identifier(name, true) && find_keyword(name).empty() && !is_number_word(name);
  return matcher.type() == MatchType::kEqual && is_plain ? &matcher : nullptr;
}

class Printer {
 public:
  std::string finish() && { return std::move(out_); }

  void print(const Expr& expr, int min_precedence = 0) {
    const bool needs_parentheses = precedence_of(expr) < min_precedence;
    if (needs_parentheses) out_ += '(';
    std::visit([this](const auto& node) { print_node(node); }, expr.node);
    if (needs_parentheses) out_ += ')';
  }

  void print(const Selector& selector) {
    const Matcher* const name = bare_name(selector);
    if (name != nullptr) out_ += name->value();
    if (name != nullptr && selector.matchers.size() == 1) return;
    std::vector<const Matcher*> matchers;
    for (const Matcher& matcher : selector.matchers) {
      if (&matcher != name) matchers.push_back(&matcher);
    }
    std::stable_sort(matchers.begin(), matchers.end(), [this](const Matcher* a, const Matcher* b) {
      if (a->name() != b->name() || keeps_matcher_order_) return a->name() < b->name();
      return a->type() != b->type() ? a->type() < b->type() : a->value() < b->value();
    });
    out_ += '{';
    for (const Matcher* matcher : matchers) {
      if (matcher != matchers.front()) out_ += ", ";
      out_ += is_identifier(matcher->name(), false) ? matcher->name() : quote(matcher->name());
      out_.append(spelling(matcher->type())).append(quote(matcher->value()));
    }
    out_ += '}';
  }

 private:
  void print_node(const NumberLiteral& number) {
    if (std::isfinite(number.value)) {
      out_ += fmt::format("{}", number.value);
    } else {
      out_ += std::isnan(number.value) ? "NaN" : number.value > 0 ? "Inf" : "-Inf";
    }
  }

  void print_node(const StringLiteral& string) { out_ += quote(string.value); }

  void print_node(const VectorSelector& vector) {
    print(vector.selector);
    print_shift(vector.shift);
  }

  void print_node(const RangeSelector& range) {
    print(range.selector);
    out_.append("[").append(format_duration(range.range)).append("]");
    print_shift(range.shift);
  }

  void print_node(const Subquery& subquery) {
    print(*subquery.inner, kAtomPrecedence);
    out_.append("[").append(format_duration(subquery.range)).append(":");
    if (subquery.step != 0) out_ += format_duration(subquery.step);
    out_ += ']';
    print_shift(subquery.shift);
  }

  void print_node(const Call& call) {
    out_.append(call.function).append("(");
    for (const ExprPtr& argument : call.arguments) {
      if (&argument != call.arguments.data()) out_ += ", ";
      keeps_matcher_order_ =
          call.function.starts_with("absent") &&
          (argument->as<VectorSelector>() != nullptr || argument->as<RangeSelector>() != nullptr);
      print(*argument);
      keeps_matcher_order_ = false;
    }
    out_ += ')';
  }

  void print_node(const Aggregate& aggregate) {
    out_ += spelling(aggregate.op);
    if (aggregate.grouping.without || !aggregate.grouping.labels.empty()) {
      print_labels(aggregate.grouping.without ? "without" : "by", aggregate.grouping.labels);
      out_ += ' ';
    }
    out_ += '(';
    if (aggregate.parameter) {
      print(*aggregate.parameter);
      out_ += ", ";
    }
    print(*aggregate.inner);
    out_ += ')';
  }

  void print_node(const Binary& binary) {
    const int own = precedence(binary.op);
    const bool groups_right = binary.op == BinaryOp::kPower;
    print(*binary.left, groups_right ? own + 1 : own);
    out_.append(" ").append(spelling(binary.op)).append(binary.returns_bool ? " bool" : "");
    const VectorMatching& matching = binary.matching;
    const bool has_group = matching.group != VectorMatching::Group::kNone;
    if (matching.on || !matching.labels.empty() || has_group) {
      print_labels(matching.on ? "on" : "ignoring", matching.labels);
    }
    if (has_group) {
      print_labels(matching.group == VectorMatching::Group::kLeft ? "group_left" : "group_right",
                   matching.included);
    }
    out_ += ' ';
    // After an operator, a sign cannot be misread.
    print(*binary.right, is_signed(*binary.right) ? 0 : groups_right ? own : own + 1);
  }

  void print_node(const Negation& negation) {
    out_ += '-';
    print(*negation.inner, kPowerPrecedence);
  }

  void print_shift(const TimeShift& shift) {
    switch (shift.anchor) {
      case TimeShift::Anchor::kNone: break;
      case TimeShift::Anchor::kTime: out_.append(" @ ").append(format_seconds(shift.anchor_time)); break;
      case TimeShift::Anchor::kStart: out_ += " @ start()"; break;
      case TimeShift::Anchor::kEnd: out_ += " @ end()"; break;
    }
    if (shift.offset != 0) out_.append(" offset ").append(format_duration(shift.offset));
  }

  void print_labels(std::string_view keyword, const std::vector<std::string>& labels) {
    out_.append(" ").append(keyword).append(" (");
    for (const std::string& label : labels) {
      if (&label != labels.data()) out_ += ", ";
      const bool is_reserved = is_number_word(label) || equals_ignoring_case(label, "without");
      out_ += is_identifier(label, false) && !is_reserved ? label : quote(label);
    }
    out_ += ')';
  }

  std::string out_;
  // The labels that absent() makes up depend on the order of the matchers on one name.
  bool keeps_matcher_order_ = false;
};

template <typename T>
std::string print_whole(const T& what) {
  Printer printer;
  printer.print(what);
  return std::move(printer).finish();
}

}  // namespace

std::string to_promql(const Expr& expr) { return print_whole(expr); }
std::string to_promql(const Selector& selector) { return print_whole(selector); }

}  // namespace sketchcar
