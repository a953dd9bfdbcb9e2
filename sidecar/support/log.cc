#include "sidecar/support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>

namespace sketchcar {
namespace {

spdlog::logger& logger() {
  static const std::unique_ptr<spdlog::logger> instance = [] {
    auto made = std::make_unique<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

}  // namespace

void set_log_level(std::string_view name) {
  const auto level = spdlog::level::from_str(std::string(name));
  logger().set_level(level == spdlog::level::off && name != "off" ? spdlog::level::info : level);
}

void write_log(LogLevel level, fmt::string_view format, fmt::format_args args) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  const auto spdlog_level = kLevels.at(static_cast<std::size_t>(level));
  if (!logger().should_log(spdlog_level)) return;
  // Queries and peers' errors may span lines, and must not pass for entries of their own.
  std::string line = fmt::vformat(format, args);
  std::replace_if(line.begin(), line.end(), [](unsigned char c) { return c < ' '; }, ' ');
  logger().log(spdlog_level, spdlog::string_view_t(line));
}

}  // namespace sketchcar
