#include "sidecar/cli/reloader.h"

#include <sys/stat.h>

#include <set>

#include "config/changes.h"
#include "config/workload/files.h"
#include "config/workload/inventory.h"
#include "sidecar/security/review.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

/// Differs once a file has been added, removed, written or replaced, as behind the links of a ConfigMap.
std::string stamp_of(const std::vector<WatchedPath>& watched) {
  std::string stamp;
  for (const auto& [path, base] : watched) {
    for (const FoundFile& file : find_files(base, path)) {
      if (struct stat facts{}; stat(file.path.c_str(), &facts) == 0)
        stamp += fmt::format("{} {} {} {}.{}\n", file.path, facts.st_ino, facts.st_size, facts.st_ctim.tv_sec,
                             facts.st_ctim.tv_nsec);
    }
  }
  return stamp;
}

std::string_view file_of(const QuerySettings& query) {
  return std::string_view(query.origin).substr(0, query.origin.rfind(':'));
}

/// With no upstream, the past that a query keeps may be the only copy. So it outlasts a file that is broken,
/// empty or gone for a while.
void keep_queries_of_silent_files(const std::vector<QuerySettings>& running, Settings& fresh) {
  std::set<std::string, std::less<>> files;
  for (const QuerySettings& query : fresh.queries) files.emplace(file_of(query));
  std::ranges::copy_if(running, std::back_inserter(fresh.queries),
                       [&](const QuerySettings& query) { return !files.contains(file_of(query)); });
}

}  // namespace

// The stamp must be from before the files are read, and only reading tells which they are.
Result<Settings> Reloader::read(std::string_view text) {
  read_stamp_ = stamp_of(watched_);
  ASSIGN_OR_RETURN(Settings settings, settings_from(text, flags_));
  if (std::exchange(watched_, settings.watched) == settings.watched) return settings;
  return read(text);
}

Result<Settings> Reloader::load() {
  ASSIGN_OR_RETURN(text_, settings_text(flags_));
  ASSIGN_OR_RETURN(Settings settings, read(text_));
  queries_ = settings.queries;
  return settings;
}

void Reloader::report(const Settings& settings, Sidecar& server) {
  server.metrics().note_reload(system_now(), settings.inventory ? settings.inventory->faults.size() : 0);
  if (!settings.inventory) return;
  log_info("read {} panels and rules", settings.inventory->items.size());
  for (const std::string& note : settings.inventory->notes) log_warning("{}", note);
  for (const std::string& fault : settings.inventory->faults) log_warning("a file is skipped: {}", fault);
  for (const InventoryItem& item : settings.inventory->items) {
    for (const std::string& reason : item.unplanned)
      log_warning("{}: {} is not planned: {}", item.origin, item.title, reason);
  }
}

bool Reloader::apply(const Result<std::string>& text, bool is_requested, Sidecar& server) {
  const std::vector<WatchedPath> watched = watched_;
  Result<Settings> fresh = text.ok() ? read(*text) : text.error();
  if (fresh.ok() && !fresh->upstream &&
      (!is_requested || (fresh->inventory && !fresh->inventory->faults.empty())))
    keep_queries_of_silent_files(queries_, *fresh);
  Status status = fresh.ok() ? review_settings(*fresh) : fresh.error();
  if (status.ok()) status = server.configure(*fresh);
  if (!status.ok()) {
    log_error("not reloaded, and the running settings stay: {}", status.error().message);
    server.metrics().note_failed_reload();
    if (std::exchange(watched_, watched) != watched) read_stamp_.clear();
    return false;
  }
  queries_ = fresh->queries;
  set_log_level(fresh->log_level);
  report(*fresh, server);
  if (const std::string changed = changes_needing_restart(server.settings(), *fresh); !changed.empty())
    log_warning("these settings have changed, and need a restart: {}", changed);
  log_info("reloaded {}, with {} queries", flags_.config.value_or(""), fresh->queries.size());
  return true;
}

void Reloader::reload(Sidecar& server) {
  if (!flags_.config) return log_warning("SIGHUP has nothing to reload: there is no --config");
  const Result<std::string> text = settings_text(flags_);
  is_file_refused_ = !apply(text, /*is_requested=*/true, server);
  if (!is_file_refused_) text_ = *text;
}

void Reloader::look_for_changes(Sidecar& server) {
  const std::string stamp = stamp_of(watched_);
  if (std::exchange(seen_stamp_, stamp) != stamp || stamp == read_stamp_) return;
  apply(text_, /*is_requested=*/false, server);
  if (is_file_refused_) server.metrics().note_failed_reload();
}

}  // namespace sketchcar
