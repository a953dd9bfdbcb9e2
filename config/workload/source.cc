#include "config/workload/source.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "config/text_file.h"
#include "config/values.h"
#include "config/workload/collector.h"
#include "config/workload/files.h"
#include "config/workload/gzip.h"
#include "config/workload/panels.h"

namespace sketchcar {
namespace {

constexpr int kDeepestWrapping = 8;
constexpr std::string_view kHoldsNothing =
    "holds no dashboard (`panels`, `rows` or `elements`) and no rules (`groups`)";

bool is_rule_file(const Field& document) { return !document["groups"].key().empty(); }

bool is_empty(const NodePointer& document) {
  return document->kind != YamlNode::Kind::kText && document->children.empty();
}

std::string described(const Field& part) {
  const std::string name = part["metadata"]["name"].text();
  return (part["kind"].is_text() ? "the " + part["kind"].text() : "this part") +
         (name.empty() ? "" : fmt::format(" {:?}", name));
}

/// Takes the wrappers off whatever a source holds, and hands the rest to the two readers.
class SourceReader {
 public:
  std::vector<WatchedPath> watched;  ///< The paths that its files name.

  explicit SourceReader(QueryCollector& collector) : collector_(collector) {}

  void read_path(const std::string& base, const std::string& path) {
    const std::vector<FoundFile> files = find_files(base, path);
    if (files.empty()) collector_.note(path, "no JSON or YAML file is there");
    for (const FoundFile& file : files) {
      if (file.identity.empty() || seen_.insert(file.identity).second) read_or_skip(file);
    }
  }

  /// Whether it has met a dashboard, rules, a provider, a resource that may hold them, or an empty file.
  bool has_met_source() const { return recognised_ > 0 || has_met_container_; }

 private:
  std::vector<std::string>& notes() { return collector_.inventory.notes; }
  void note(const std::string& name, const Field& place, std::string_view text) {
    collector_.note(fmt::format("{}:{}", name, place.line()), text);
  }

  void read_or_skip(const FoundFile& file) {
    const std::size_t queries = collector_.queries.size();
    const std::size_t items = collector_.inventory.items.size();
    const std::size_t noted = notes().size();
    const Status status = read_one(file);
    if (status.ok()) return;
    collector_.queries.resize(queries);
    collector_.inventory.items.resize(items);
    notes().resize(noted);
    collector_.inventory.faults.push_back(status.error().message);
  }

  Status read_one(const FoundFile& file) {
    ASSIGN_OR_RETURN(const std::string bytes, read_file(file.path));
    const std::size_t before = recognised_;
    const std::size_t noted = notes().size();
    unpacked_bytes_ = 0;
    RETURN_IF_ERROR(read_bytes(bytes, file.path, 0));
    if (recognised_ > before) return {};
    if (file.is_named) return invalid_config("{}: {}", file.path, kHoldsNothing);
    notes().resize(noted);
    collector_.note(file.path, kHoldsNothing);
    return {};
  }

  Result<std::string> unpacked(std::string_view bytes, const std::string& name) {
    has_met_container_ = true;
    Result<std::string> plain = gunzip(bytes, kMaxFileBytes - unpacked_bytes_);
    if (plain.ok()) {
      unpacked_bytes_ += plain->size();
      return plain;
    }
    if (plain.error().code == ErrorCode::kCorrupt)
      return invalid_config("{}: not valid gzip: {}", name, plain.error().message);
    unpacked_bytes_ = kMaxFileBytes;
    return invalid_config("{}: the file unpacks to more than {} MiB", name, kMaxFileBytes >> 20);
  }

  Status read_bytes(std::string_view bytes, const std::string& name, int depth) {
    if (!is_gzip(bytes)) return read_text(bytes, name, depth);
    ASSIGN_OR_RETURN(const std::string plain, unpacked(bytes, name));
    return read_text(plain, name, depth);
  }

  Status read_text(std::string_view bytes, const std::string& name, int depth) {
    const ForeignFile file = parse_foreign_file(bytes, name);
    notes().insert(notes().end(), file.notes.begin(), file.notes.end());
    if (file.status.ok() && std::ranges::all_of(file.documents, is_empty)) {
      recognised_ += depth == 0 ? 1 : 0;
      notes().push_back(name + " is empty");
      return {};
    }
    // Prometheus reads only the first document of a rule file, so what follows cannot make it invalid.
    const bool forgives_rest =
        !file.documents.empty() && is_rule_file(Field(*file.documents.front())) && file.has_several;
    if (!forgives_rest) RETURN_IF_ERROR(file.status);
    for (const NodePointer& document : file.documents) {
      const Status status = read_part(Field(*document), name, depth);
      if (!forgives_rest || document == file.documents.front()) RETURN_IF_ERROR(status);
      if (!status.ok()) notes().push_back("the rest of a document is skipped: " + status.error().message);
    }
    if (!file.status.ok()) notes().push_back("the rest of a file is skipped: " + file.status.error().message);
    return {};
  }

  /// Reads a document or an item of a list, and names it if it gives nothing.
  Status read_part(const Field& part, const std::string& name, int depth) {
    const std::size_t before = recognised_;
    const std::size_t noted = notes().size();
    RETURN_IF_ERROR(read_document(part, name, depth));
    if (part && recognised_ == before && notes().size() == noted)
      note(name, part, fmt::format("{} is skipped: it {}", described(part), kHoldsNothing));
    return {};
  }

  Status read_document(const Field& document, const std::string& name, int depth) {
    if (!document) return {};
    if (depth > kDeepestWrapping) {
      note(name, document,
           fmt::format("this part is skipped: it lies in over {} wrappers", kDeepestWrapping));
      return {};
    }
    if (is_dashboard(document)) {
      ++recognised_;
      read_dashboard(document, name, collector_);
      return {};
    }
    if (is_rule_file(document)) {
      ++recognised_;
      return read_rules(document, name, collector_);
    }
    if (document["providers"].is_list()) return read_providers(document["providers"], name);
    return read_wrapper(document, name, depth + 1);
  }

  Status read_wrapper(const Field& wrapper, const std::string& name, int depth) {
    const Field kind = wrapper["kind"];
    has_met_container_ |= kind.is_text();
    if (kind.says("ConfigMap") || kind.says("Secret")) return read_entries(wrapper, name, depth);
    if (kind.says("GrafanaDashboard") || kind.says("GrafanaLibraryPanel"))
      return read_operators(wrapper, name, depth);
    if (kind.says("PrometheusRule") && !is_rule_file(wrapper["spec"])) {
      ++recognised_;
      note(name, wrapper, described(wrapper) + " has no `groups`");
    }
    for (const Field& item : (wrapper.is_list() ? wrapper : wrapper["items"]).children())
      RETURN_IF_ERROR(read_part(item, name, depth));
    for (const std::string_view key : {"spec", "dashboard", "result", "model"})
      RETURN_IF_ERROR(read_document(wrapper[key], name, depth));
    return {};
  }

  Status read_embedded(const Field& text, bool is_base64, const std::string& name, int depth) {
    const std::string own_name = fmt::format("{}[{}]", name, text.key());
    const std::string bytes = is_base64 ? from_base64(text.text()) : std::string(text.whole_text());
    if (bytes.empty() && !text.text().empty())
      return error_at(name, text.line(), fmt::format("{} is not base64", text.key()));
    return text.is_text() ? read_bytes(bytes, own_name, depth) : read_part(text, name, depth);
  }

  // An entry may hold anything, so only one that is named as JSON or YAML has to be valid. What a Secret
  // holds stays out of the messages.
  Status read_entries(const Field& map, const std::string& name, int depth) {
    const bool is_secret = map["kind"].says("Secret");
    for (const std::string_view key : {"data", "binaryData", "stringData"}) {
      for (const Field& entry : map[key].children()) {
        const std::size_t before = recognised_;
        const std::size_t noted = notes().size();
        const Status status =
            read_embedded(entry, key == "binaryData" || (is_secret && key == "data"), name, depth);
        if (recognised_ > before || (!is_secret && has_data_extension(entry.key()))) RETURN_IF_ERROR(status);
        if (recognised_ > before) continue;
        notes().resize(noted);
        note(name, entry,
             fmt::format("{:?} of {} is skipped: it {}", entry.key(), described(map), kHoldsNothing));
      }
    }
    return {};
  }

  Status read_operators(const Field& resource, const std::string& name, int depth) {
    ++recognised_;
    const Field spec = resource["spec"];
    const auto is_set = [](const Field& field) { return field.is_map() || !field.text().empty(); };
    if (is_set(spec["json"])) RETURN_IF_ERROR(read_embedded(spec["json"], false, name, depth));
    if (is_set(spec["gzipJson"])) RETURN_IF_ERROR(read_embedded(spec["gzipJson"], true, name, depth));
    bool has_content = is_set(spec["json"]) || is_set(spec["gzipJson"]);
    for (const char* key :
         {"url", "grafanaCom", "oci", "configMapRef", "gzipConfigMapRef", "jsonnet", "jsonnetLib"}) {
      if (!is_set(spec[key])) continue;
      has_content = true;
      note(name, spec[key],
           fmt::format("`{}` of {} is not followed; give the JSON that it stands for", key,
                       described(resource)));
    }
    if (!has_content)
      note(name, resource, described(resource) + " is skipped: it has no `json` or `gzipJson`");
    return {};
  }

  // Their paths are Grafana's, which may be those of another machine or container.
  Status read_providers(const Field& providers, const std::string& name) {
    ++recognised_;
    for (const Field& provider : providers.children()) {
      const std::string path = provider["options"]["path"].text();
      const std::string whole = (std::filesystem::path(folder_of(name)) / path).string();
      if (!path.empty()) watched.push_back({path, folder_of(name)});
      if (path.empty()) {
        note(name, provider, "this provider is skipped: it has no `path` under `options`");
      } else if (is_regular_file(whole) || is_folder_or_glob(whole)) {
        read_path(folder_of(name), path);
      } else {
        note(name, provider, fmt::format("cannot read {}: it is not on this machine", whole));
      }
    }
    return {};
  }

  QueryCollector& collector_;
  std::set<std::string> seen_;
  std::size_t recognised_ = 0;
  bool has_met_container_ = false;
  std::size_t unpacked_bytes_ = 0;  // Of the file that is being read.
};

}  // namespace

void read_source(const WorkloadSource& source, Settings& settings) {
  QueryCollector collector{source, settings.queries, settings.inventory ? *settings.inventory : Inventory()};
  SourceReader reader(collector);
  reader.read_path(source.base, source.path);
  settings.watched.push_back({source.path, source.base});
  settings.watched.insert(settings.watched.end(), reader.watched.begin(), reader.watched.end());
  settings.queries = std::move(collector.queries);
  settings.inventory = std::make_shared<const Inventory>(std::move(collector.inventory));
}

bool is_source(const std::string& path) {
  if (!is_regular_file(path)) return is_folder_or_glob(path);
  const WorkloadSource source{.path = path};
  QueryCollector collector{source};
  SourceReader reader(collector);
  reader.read_path("", path);
  return reader.has_met_source();
}

}  // namespace sketchcar
