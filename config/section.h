#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.h"
#include "config/settings.h"
#include "config/values.h"

namespace sketchcar {

/// One map of a settings file, read into typed values:
///
///     const Section storage = root.section("storage");
///     storage.read("retention", settings.storage.retention, as_positive_duration);
///
/// Asking for a key is what makes it known, so ask for every key, even of a section that is absent.
/// A key that is absent or null leaves its target alone. Problems are collected, and reading goes on.
class Section {
 public:
  /// Calls `read` with the top level, then fails with every problem met and every key that it did not ask
  /// for. Sections are valid only during that call.
  static Status read_document(const YamlNode& root, std::string_view file_name,
                              const std::function<void(const Section&)>& read);

  /// `parse` takes a std::string_view to a Result; values.h has the usual ones. Says whether `target` was
  /// set.
  template <typename Target, typename Parse>
  bool read(std::string_view key, Target& target, Parse parse) const {
    const std::optional<std::string_view> written = text(key);
    if (!written) return false;
    auto parsed = parse(without_blanks(*written));
    if (!parsed.ok()) {
      refuse(key, parsed.error().message);
      return false;
    }
    target = *std::move(parsed);
    return true;
  }

  /// Likewise for the path of a file, which is then watched.
  template <typename Target, typename Parse>
  void read_path(std::string_view key, Target& target, Parse parse) const {
    if (read(key, target, parse)) watch({std::string(without_blanks(text(key).value_or("")))});
  }
  /// Of the whole document, so far.
  const std::vector<WatchedPath>& watched() const;

  /// The value as it was written.
  std::optional<std::string_view> text(std::string_view key) const;
  /// A map whose keys are the user's own.
  std::optional<std::map<std::string, std::string>> text_map(std::string_view key) const;
  Section section(std::string_view key) const;
  /// A list of maps. An item that is bare text stands for a map with that text under `main_key`.
  std::vector<Section> list(std::string_view key, std::string_view main_key) const;

  /// The same map, but in it and below it a key that is null counts as present, and is refused when asked
  /// for.
  Section without_nulls() const;

  bool has(std::string_view key) const { return find(key) != nullptr; }
  bool empty() const;
  std::string origin() const;  // "file:line"

  /// Records a problem with `key`, on its line. End `problem` with the fix.
  void refuse(std::string_view key, std::string_view problem) const;
  /// Refuses a section that is there and lacks `key`, unless a misspelt key may be the cause. Call it after
  /// the reads.
  void require(std::string_view key, std::string_view example) const;

 private:
  struct Reading;

  Section(Reading& reading, std::shared_ptr<const YamlNode> map, int line, std::string path);
  void watch(WatchedPath path) const;
  const YamlNode::Child* find(std::string_view key) const;
  const YamlNode::Child* ask(std::string_view key, YamlNode::Kind kind) const;
  std::string path_to(std::string_view key) const;
  void refuse_unknown_keys() const;

  Reading* reading_;
  std::shared_ptr<const YamlNode> map_;  // Null where the section is absent.
  int line_;
  std::string path_;
  bool refuses_nulls_ = false;
};

}  // namespace sketchcar
