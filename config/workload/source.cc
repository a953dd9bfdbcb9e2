#include "config/workload/source.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "config/text_file.h"
#include "config/values.h"
#include "config/workload/collector.h"
#include "config/workload/files.h"
#include "config/workload/panels.h"

namespace sketchcar {
namespace {

constexpr int kDeepestWrapping = 6;

/// Takes the wrappers off whatever a source holds, and hands the rest to the two readers.
class SourceReader {
 public:
  explicit SourceReader(QueryCollector& collector) : collector_(collector) {}

  void read_path(const std::string& base, const std::string& path) {
    const std::vector<FoundFile> files = find_files(base, path);
    if (files.empty()) note(fmt::format("{}: no JSON or YAML file is there", path));
    for (const FoundFile& file : files) {
      if (file.identity.empty() || seen_.insert(file.identity).second) read_or_skip(file);
    }
  }

  /// How many dashboards, rule files and providers it has met.
  std::size_t recognised() const { return recognised_; }

 private:
  void note(std::string text) { collector_.inventory.notes.push_back(std::move(text)); }

  void read_or_skip(const FoundFile& file) {
    const std::size_t queries = collector_.queries.size();
    const std::size_t items = collector_.inventory.items.size();
    const Status status = read_one(file);
    if (status.ok()) return;
    collector_.queries.resize(queries);
    collector_.inventory.items.resize(items);
    collector_.inventory.faults.push_back(status.error().message);
  }

  Status read_one(const FoundFile& file) {
    ASSIGN_OR_RETURN(const std::string bytes, read_file(file.path));
    if (bytes.empty()) {
      note(file.path + " is empty");
      return {};
    }
    const std::size_t before = recognised_;
    RETURN_IF_ERROR(read_text(bytes, file.path, 0));
    if (recognised_ > before) return {};
    const std::string problem =
        file.path + ": holds no dashboard (`panels`, `rows` or `elements`) and no rules (`groups`)";
    if (file.is_named) return invalid_config("{}", problem);
    note(problem);
    return {};
  }

  Status read_text(std::string_view bytes, const std::string& name, int depth) {
    ASSIGN_OR_RETURN(const auto documents, parse_documents(bytes, name));
    for (const auto& document : documents) RETURN_IF_ERROR(read_document(Field(*document), name, depth));
    return {};
  }

  Status read_document(const Field& document, const std::string& name, int depth) {
    if (!document || depth > kDeepestWrapping) return {};
    if (is_dashboard(document)) {
      ++recognised_;
      read_dashboard(document, name, collector_);
      return {};
    }
    if (!document["groups"].key().empty()) {
      ++recognised_;
      return read_rules(document, name, collector_);
    }
    if (document["providers"].is_list()) return read_providers(document["providers"], name);
    return read_wrapper(document, name, depth + 1);
  }

  Status read_wrapper(const Field& wrapper, const std::string& name, int depth) {
    for (const Field& item : (wrapper.is_list() ? wrapper : wrapper["items"]).children()) {
      RETURN_IF_ERROR(read_document(item, name, depth));
    }
    for (const std::string_view key : {"spec", "dashboard", "result", "model"}) {
      RETURN_IF_ERROR(read_document(wrapper[key], name, depth));
    }
    std::vector<Field> embedded;
    if (wrapper["kind"].says("ConfigMap")) embedded = wrapper["data"].children();
    if (wrapper["kind"].says("GrafanaDashboard")) embedded = {wrapper["spec"]["json"]};
    for (const Field& text : embedded) {
      if (text.key() != "json" && !has_data_extension(text.key())) continue;
      RETURN_IF_ERROR(read_text(text.text(), fmt::format("{}[{}]", name, text.key()), depth));
    }
    return {};
  }

  // Their paths are Grafana's, which may be those of another machine or container.
  Status read_providers(const Field& providers, const std::string& name) {
    ++recognised_;
    for (const Field& provider : providers.children()) {
      const std::string path = provider["options"]["path"].text();
      if (path.empty()) continue;
      const std::string whole = (std::filesystem::path(folder_of(name)) / path).string();
      if (is_regular_file(whole) || is_folder_or_glob(whole)) {
        read_path(folder_of(name), path);
      } else {
        note(fmt::format("{}:{}: cannot read {}: it is not on this machine", name, provider.line(), whole));
      }
    }
    return {};
  }

  QueryCollector& collector_;
  std::set<std::string> seen_;
  std::size_t recognised_ = 0;
};

}  // namespace

void read_source(const WorkloadSource& source, Settings& settings) {
  QueryCollector collector{source, settings.queries, settings.inventory ? *settings.inventory : Inventory()};
  SourceReader(collector).read_path(source.base, source.path);
  settings.queries = std::move(collector.queries);
  settings.inventory = std::make_shared<const Inventory>(std::move(collector.inventory));
}

bool is_source(const std::string& path) {
  if (!is_regular_file(path)) return is_folder_or_glob(path);
  const WorkloadSource source{.path = path};
  QueryCollector collector{source};
  SourceReader reader(collector);
  reader.read_path("", path);
  return reader.recognised() > 0;
}

}  // namespace sketchcar
