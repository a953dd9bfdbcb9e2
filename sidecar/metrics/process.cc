#include "sidecar/metrics/process.h"

#include <sys/resource.h>
#include <unistd.h>
#include <filesystem>
#include <fstream>

#include "promql/model/seconds.h"
#include "sidecar/support/exposition.h"

namespace sketchcar {
namespace {

std::string one(std::string_view name, std::string_view help, double value) {
  ExposedMetric metric(name, name.ends_with("_total") ? "counter" : "gauge", help);
  metric.add({}, value);
  return metric.text();
}

}  // namespace

std::string process_metrics(Millis started_at) {
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  std::string text =
      one("process_cpu_seconds_total", "CPU time taken.",
          static_cast<double>(cpu.tv_sec) + 1e-9 * static_cast<double>(cpu.tv_nsec)) +
      one("process_start_time_seconds", "When it started.", to_seconds(started_at)) +
      one("process_max_fds", "The most files that may be open.", static_cast<double>(descriptors.rlim_cur));

  std::error_code error;
  if (const std::filesystem::directory_iterator open("/proc/self/fd", error); !error)
    text += one("process_open_fds", "Files that are open.",
                static_cast<double>(std::distance(begin(open), end(open))));
  double size = 0;
  double resident = 0;
  double mapped = 0;
  if (!(std::ifstream("/proc/self/statm") >> size >> resident >> mapped)) return text;
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  return text + one("process_virtual_memory_bytes", "Address space taken.", size * page) +
         one("process_resident_memory_bytes", "Memory taken, with the mapped files.", resident * page) +
         one("sketchcar_process_memory_bytes", "Memory taken, without the mapped files.",
             (resident - mapped) * page);
}

}  // namespace sketchcar
