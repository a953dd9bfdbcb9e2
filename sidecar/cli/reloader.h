#pragma once

#include "sidecar/cli/serve.h"
#include "sidecar/process/sidecar.h"

namespace sketchcar {

/// Keeps a server on its settings and the files that they name. The settings file itself is read again only
/// on request, since half an edit of it could shorten retention. For one thread.
class Reloader {
 public:
  static constexpr Millis kInterval = 2 * kSecond;

  explicit Reloader(ServeFlags flags) : flags_(std::move(flags)) {}

  /// Those to start with.
  Result<Settings> load();
  /// Logs and counts what was read.
  static void report(const Settings& settings, Sidecar& server);
  void reload(Sidecar& server);
  /// Call it every kInterval. A change is taken once it has stood for that long.
  void look_for_changes(Sidecar& server);

 private:
  Result<Settings> read(std::string_view text);
  /// Returns whether it did.
  bool apply(const Result<std::string>& text, bool is_requested, Sidecar& server);

  const ServeFlags flags_;
  std::string text_;  // Of the settings that run.
  std::vector<QuerySettings> queries_;
  bool is_file_refused_ = false;
  std::vector<WatchedPath> watched_;
  std::string read_stamp_;  // Of the watched files, as last read.
  std::string seen_stamp_;  // And as last looked at.
};

}  // namespace sketchcar
