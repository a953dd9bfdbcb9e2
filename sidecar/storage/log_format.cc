#include "sidecar/storage/log_format.h"

#include <algorithm>
#include <charconv>
#include <fstream>

namespace sketchcar::log_format {
namespace {

constexpr std::string_view kPrefix = "log-";

}  // namespace

std::string segment_name(std::int64_t number) { return fmt::format("{}{:08}", kPrefix, number); }

Result<std::vector<std::int64_t>> list_segments(const DataFolder& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.names());
  std::vector<std::int64_t> numbers;
  for (const std::string& name : names) {
    std::int64_t number = 0;
    if (name.starts_with(kPrefix))
      std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    if (number >= kFirstSegment && name == segment_name(number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace sketchcar::log_format
