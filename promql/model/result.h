#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace sketchcar {

enum class ErrorCode {
  kBadData,        ///< The request is malformed.
  kExecution,      ///< Prometheus would fail this query too.
  kUnsupported,    ///< Valid, but not something that Sketchcar does.
  kNotCovered,     ///< The state held cannot answer for this metric or time.
  kInexact,        ///< An approximate answer could not be certified within its target.
  kTooLarge,       ///< Past a limit.
  kTimeout,        ///< Past a deadline.
  kUnavailable,    ///< A peer or resource is out of reach; trying again may work.
  kInvalidConfig,  ///< The settings are wrong.
  kCorrupt,        ///< Stored or received bytes fail their own checks.
};

/// Callers branch on the code, and people read the message.
struct Error {
  ErrorCode code;
  std::string message;
};

template <typename... Args>
Error make_error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return Error{code, fmt::format(format, std::forward<Args>(args)...)};
}

/// Success, which is the default, or an Error.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_.has_value(); }
  const Error& error() const { return *error_; }  // Requires !ok().

 private:
  std::optional<Error> error_;
};

/// A value or an Error.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  const Error& error() const { return std::get<1>(state_); }  // Requires !ok().

  // These require ok().
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace sketchcar

#define SKETCHCAR_JOIN_TOKENS(a, b) a##b
#define SKETCHCAR_JOIN(a, b) SKETCHCAR_JOIN_TOKENS(a, b)

/// Returns the error of a failed Status or Result from the calling function.
#define RETURN_IF_ERROR(expression)                                                   \
  do {                                                                                \
    if (const auto& outcome_ = (expression); !outcome_.ok()) return outcome_.error(); \
  } while (false)

/// `ASSIGN_OR_RETURN(auto value, parse(text));` Expands to several statements.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                                     \
  auto SKETCHCAR_JOIN(result_, __LINE__) = (expression);                                         \
  if (!SKETCHCAR_JOIN(result_, __LINE__).ok()) return SKETCHCAR_JOIN(result_, __LINE__).error(); \
  target = *std::move(SKETCHCAR_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
