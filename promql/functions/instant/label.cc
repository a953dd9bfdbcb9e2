// label_replace and label_join.

#include <re2/re2.h>

#include <array>
#include <charconv>

#include "promql/functions/instant/families.h"
#include "promql/functions/label_name.h"
#include "promql/functions/rows.h"
#include "promql/model/go_regex.h"

namespace sketchcar {
namespace {

/// The parts of a label's value, so that its size is known before it is made.
using Parts = std::vector<std::string_view>;

/// A replacement in the syntax of Go's Regexp.Expand: `$1`, `${1}`, `$name` and `$$`.
class Replacement {
 public:
  Replacement(std::string_view text, const RE2& regex) : regex_(regex) {
    groups_.resize(1 + regex.NumberOfCapturingGroups());
    while (!text.empty()) text.remove_prefix(read_piece(text));
  }

  /// False where `source` does not match.
  bool apply(std::string_view source, Parts& parts) {
    // The series of one target are neighbours, and mostly have the same source.
    if (source_ != source) {
      const std::string& kept = source_.emplace(source);
      does_match_ = regex_.Match(kept, 0, kept.size(), RE2::ANCHOR_BOTH, groups_.data(),
                                 static_cast<int>(groups_.size()));
    }
    if (!does_match_) return false;
    for (const Piece& piece : pieces_) {
      parts.push_back(piece.group
                          ? std::string_view(groups_[*piece.group].data(), groups_[*piece.group].size())
                          : piece.literal);
    }
    return true;
  }

 private:
  struct Piece {
    std::string_view literal;
    std::optional<std::size_t> group;
  };

  std::size_t add_literal(std::string_view literal) {
    pieces_.push_back({.literal = literal});
    return literal.size();
  }

  /// Returns how much of `text` it took.
  std::size_t read_piece(std::string_view text) {
    if (text.front() != '$') return add_literal(text.substr(0, text.find('$')));
    if (text.starts_with("$$")) return 1 + add_literal("$");
    const bool has_braces = text.starts_with("${");
    const std::size_t from = has_braces ? 2 : 1;
    std::size_t to = from;
    while (to < text.size() && is_word_character(text[to])) ++to;
    if (to == from || (has_braces && !text.substr(to).starts_with('}'))) return add_literal("$");
    pieces_.push_back({.group = find_group(text.substr(from, to - from))});
    return has_braces ? to + 1 : to;
  }

  std::optional<std::size_t> find_group(std::string_view name) const {
    std::size_t number = 0;
    const auto [end, failure] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (failure == std::errc() && end == name.data() + name.size() && (name[0] != '0' || name.size() == 1)) {
      return number < groups_.size() ? std::optional(number) : std::nullopt;
    }
    const auto named = regex_.NamedCapturingGroups().find(std::string(name));
    if (named == regex_.NamedCapturingGroups().end()) return std::nullopt;
    return static_cast<std::size_t>(named->second);
  }

  const RE2& regex_;
  std::vector<Piece> pieces_;
  std::optional<std::string> source_;  // The last one.
  bool does_match_ = false;
  std::vector<re2::StringPiece> groups_;  // Views of `source_`.
};

Status check_label_name(const Invocation& invocation, std::size_t argument, std::string_view role) {
  if (is_valid_label_name(invocation.text(argument), invocation.dialect)) return {};
  return make_error(ErrorCode::kExecution, "invalid {} label name in {}(): {}", role,
                    invocation.call.function, invocation.text(argument));
}

/// Sets the destination label of each row for which find_parts(labels, parts) is true.
template <typename FindParts>
Result<Matrix> relabel(const Invocation& invocation, FindParts find_parts) {
  RETURN_IF_ERROR(check_label_name(invocation, 1, "destination"));
  const std::string& name = invocation.text(1);
  Matrix matrix = invocation.take(0);
  Parts parts;
  std::string value;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    if (row % kRowsPerClaim == 0) RETURN_IF_ERROR(invocation.allowance.check());
    const Labels& labels = matrix.labels(row);
    parts.clear();
    if (!find_parts(labels, parts)) continue;
    std::size_t added_bytes = name.size();
    for (const std::string_view part : parts) added_bytes += part.size();
    RETURN_IF_ERROR(invocation.allowance.keep_labels(added_bytes));
    value.clear();
    for (const std::string_view part : parts) value += part;
    matrix.set_labels(row, labels.with(name, value));
  }
  const bool relabels_whole_series = invocation.dialect.since(2, 50) && !invocation.dialect.since(3, 9);
  return merge_duplicates(std::move(matrix),
                          relabels_whole_series ? Collision::kAtAnyStep : Collision::kAtSameStep);
}

/// Go lets a group's name run on through any Unicode letter, for which there is no table here.
bool has_name_beyond_ascii(std::string_view replacement) {
  bool in_name = false;
  for (const char byte : replacement) {
    if (in_name && static_cast<unsigned char>(byte) >= 0x80) return true;
    in_name = byte == '$' || (in_name && (byte == '{' || is_word_character(byte)));
  }
  return false;
}

Result<Matrix> label_replace(const Invocation& invocation) {
  Claim automaton(&invocation.allowance);
  RETURN_IF_ERROR(automaton.resize(regex_bytes(invocation.text(4))));
  const auto regex = compile_go_regex(invocation.text(4), invocation.dialect.version);
  if (!regex.ok()) {
    if (regex.error().code != ErrorCode::kBadData) return regex.error();
    return make_error(ErrorCode::kExecution, "invalid regular expression in label_replace(): {}",
                      invocation.text(4));
  }
  if (has_name_beyond_ascii(invocation.text(2))) {
    return Error{ErrorCode::kUnsupported, "in label_replace(), write ${1} before a character beyond ASCII"};
  }
  Replacement replacement(invocation.text(2), **regex);
  return relabel(invocation, [&](const Labels& labels, Parts& parts) {
    return replacement.apply(labels.get(invocation.text(3)), parts);
  });
}

Result<Matrix> label_join(const Invocation& invocation) {
  constexpr std::size_t kFirstSource = 3;
  const std::size_t count = invocation.arguments.size();
  for (std::size_t i = kFirstSource; i < count; ++i)
    RETURN_IF_ERROR(check_label_name(invocation, i, "source"));
  return relabel(invocation, [&](const Labels& labels, Parts& parts) {
    for (std::size_t i = kFirstSource; i < count; ++i) {
      if (i > kFirstSource) parts.push_back(invocation.text(2));
      parts.push_back(labels.get(invocation.text(i)));
    }
    return true;
  });
}

constexpr std::array kFunctions{
    InstantFunction{"label_replace", label_replace, Tolerance::kRankErrorToo},
    InstantFunction{"label_join", label_join, Tolerance::kRankErrorToo},
};

}  // namespace

std::span<const InstantFunction> label_functions() { return kFunctions; }

}  // namespace sketchcar
