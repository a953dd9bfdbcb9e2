#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "promql/model/ascii.h"
#include "promql/model/result.h"
#include "promql/model/time.h"

// The kinds of value that a setting can have. Each reads text with no blanks around it, in any letter case,
// and fails with a message that quotes the text and says what to write.

namespace sketchcar {

template <typename... Args>
Error invalid_config(fmt::format_string<Args...> format, Args&&... args) {
  return make_error(ErrorCode::kInvalidConfig, format, std::forward<Args>(args)...);
}

std::string_view without_blanks(std::string_view text);
std::string lower_case(std::string_view text);

Result<std::string> as_path(std::string_view text);
Result<Millis> as_duration(std::string_view text);  // "1h30m", "0"
Result<Millis> as_positive_duration(std::string_view text);
Result<std::size_t> as_size(std::string_view text);   // "1GiB", "512MB", "1.5Gi", or bytes; above zero
Result<std::size_t> as_count(std::string_view text);  // "64", "50_000_000", "5e7"; above zero
Result<double> as_fraction(std::string_view text);    // "0.01", "1%"; not below zero, but maybe above one
Result<double> as_number(std::string_view text);      // "-2.5", "1e9"; finite

/// The member of `choices` that `text` spells.
Result<std::string> as_choice(std::string_view text, std::initializer_list<std::string_view> choices);

/// Nothing for "auto", and otherwise a positive duration.
Result<std::optional<Millis>> as_duration_or_auto(std::string_view text);

}  // namespace sketchcar
