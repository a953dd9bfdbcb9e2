#pragma once

#include <fmt/core.h>

#include <string_view>

namespace sketchcar {

// Lines go to standard error. Safe on any thread.

enum class LogLevel { kDebug, kInfo, kWarning, kError };

/// Takes "debug", "info", "warning" (or "warn"), "error" or "off". Anything else means "info".
void set_log_level(std::string_view name);
/// Formats nothing if `level` is switched off.
void write_log(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kDebug, format, fmt::make_format_args(args...));
}

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kInfo, format, fmt::make_format_args(args...));
}

template <typename... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kWarning, format, fmt::make_format_args(args...));
}

template <typename... Args>
void log_error(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kError, format, fmt::make_format_args(args...));
}

}  // namespace sketchcar
