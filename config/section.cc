#include "config/section.h"

#include <algorithm>
#include <set>

#include "config/known_keys.h"
#include "config/text_file.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostProblemsShown = 10;

std::string_view name_of(YamlNode::Kind kind) {
  switch (kind) {
    case YamlNode::Kind::kNull: return "nothing";
    case YamlNode::Kind::kText: return "a single value";
    case YamlNode::Kind::kList: return "a list";
    case YamlNode::Kind::kMap: return "keys";
  }
  return {};
}

std::string wrong_kind(YamlNode::Kind wanted, const YamlNode& found) {
  if (found.kind == YamlNode::Kind::kNull) return "its value is missing; give one, or remove the key";
  // YAML takes ":" or "-" before a no-break space as plain text.
  const bool has_no_break_space = found.text.find("\u00A0") != std::string::npos;
  const std::string_view fix =
      has_no_break_space                ? "it has a no-break space (U+00A0), which must be a plain one"
      : wanted == YamlNode::Kind::kMap  ? "write each as \"key: value\" on an indented line"
      : wanted == YamlNode::Kind::kList ? "start each item on its own line with \"- \""
                                        : "put one that starts with { or [ in single quotes";
  return fmt::format("expected {}, found {}; {}", name_of(wanted), name_of(found.kind), fix);
}

}  // namespace

struct Section::Reading {
  std::string_view file_name;
  KnownKeys known;
  std::vector<Section> sections;
  std::vector<WatchedPath> watched;
  std::set<std::pair<int, std::string>> problems;  // By line. A merged key's problem is told once.

  Status outcome() const {
    if (problems.empty()) return {};
    std::string message;
    std::size_t shown = 0;
    for (const auto& [line, problem] : problems) {
      if (shown == kMostProblemsShown)
        return invalid_config("{}\nand {} more", message, problems.size() - shown);
      message.append(shown++ == 0 ? "" : "\n").append(error_at(file_name, line, problem).message);
    }
    return Error{ErrorCode::kInvalidConfig, message};
  }
};

Status Section::read_document(const YamlNode& root, std::string_view file_name,
                              const std::function<void(const Section&)>& read) {
  if (root.kind != YamlNode::Kind::kMap && root.kind != YamlNode::Kind::kNull) {
    return error_at(file_name, root.line,
                    fmt::format("expected keys such as \"queries:\", found {}", name_of(root.kind)));
  }
  Reading reading{.file_name = file_name};
  read(Section(reading, std::make_shared<const YamlNode>(root), root.line, ""));
  for (const Section& section : reading.sections) section.refuse_unknown_keys();
  return reading.outcome();
}

Section::Section(Reading& reading, std::shared_ptr<const YamlNode> map, int line, std::string path)
    : reading_(&reading), map_(std::move(map)), line_(line), path_(std::move(path)) {
  if (map_) reading.sections.push_back(*this);
}

std::optional<std::string_view> Section::text(std::string_view key) const {
  const YamlNode::Child* child = ask(key, YamlNode::Kind::kText);
  if (child == nullptr) return std::nullopt;
  return child->value->text;
}

std::optional<std::map<std::string, std::string>> Section::text_map(std::string_view key) const {
  const YamlNode::Child* child = ask(key, YamlNode::Kind::kMap);
  if (child == nullptr) return std::nullopt;
  std::map<std::string, std::string> texts;
  for (const auto& [name, line, value] : child->value->children) {
    if (value->kind != YamlNode::Kind::kText) {
      reading_->problems.emplace(
          line, fmt::format("{}.{}: expected a single value, found {}; write \"name: value\"", path_to(key),
                            name, name_of(value->kind)));
    }
    texts[name] = value->text;
  }
  return texts;
}

Section Section::section(std::string_view key) const {
  const YamlNode::Child* child = ask(key, YamlNode::Kind::kMap);
  Section inner(*reading_, child ? child->value : nullptr, child ? child->line : line_, path_to(key));
  inner.refuses_nulls_ = refuses_nulls_;
  return inner;
}

void Section::watch(WatchedPath path) const { reading_->watched.push_back(std::move(path)); }
const std::vector<WatchedPath>& Section::watched() const { return reading_->watched; }

Section Section::without_nulls() const {
  Section strict = *this;
  strict.refuses_nulls_ = true;
  return strict;
}

std::vector<Section> Section::list(std::string_view key, std::string_view main_key) const {
  const std::string item_path = path_to(key) + "[]";
  reading_->known.add(item_path, main_key);
  const YamlNode::Child* child = ask(key, YamlNode::Kind::kList);
  if (child == nullptr) return {};
  std::vector<Section> items;
  for (const auto& [no_key, line, item] : child->value->children) {
    if (item->kind == YamlNode::Kind::kNull) continue;
    const auto map =
        item->kind == YamlNode::Kind::kMap
            ? item
            : std::make_shared<const YamlNode>(
                  YamlNode{.kind = YamlNode::Kind::kMap, .children = {{std::string(main_key), line, item}}});
    items.push_back({*reading_, map, line, item_path});
  }
  return items;
}

bool Section::empty() const {
  return !map_ || std::all_of(map_->children.begin(), map_->children.end(), [](const YamlNode::Child& child) {
    return child.value->kind == YamlNode::Kind::kNull;
  });
}

std::string Section::origin() const { return fmt::format("{}:{}", reading_->file_name, line_); }

void Section::refuse(std::string_view key, std::string_view problem) const {
  const YamlNode::Child* child = find(key);
  reading_->problems.emplace(child ? child->line : line_, fmt::format("{}: {}", path_to(key), problem));
}

void Section::require(std::string_view key, std::string_view example) const {
  const auto is_unknown = [this](const YamlNode::Child& child) {
    return !reading_->known.contains(path_, child.key);
  };
  if (!map_ || has(key) || std::any_of(map_->children.begin(), map_->children.end(), is_unknown)) return;
  refuse(key, fmt::format("is missing; add it, as in \"{}: {}\"", key, example));
}

const YamlNode::Child* Section::find(std::string_view key) const {
  const YamlNode::Child* child = map_ ? map_->find(key) : nullptr;
  return child != nullptr && (refuses_nulls_ || child->value->kind != YamlNode::Kind::kNull) ? child
                                                                                             : nullptr;
}

const YamlNode::Child* Section::ask(std::string_view key, YamlNode::Kind kind) const {
  reading_->known.add(path_, key);
  const YamlNode::Child* child = find(key);
  if (child == nullptr || child->value->kind == kind) return child;
  refuse(key, wrong_kind(kind, *child->value));
  return nullptr;
}

std::string Section::path_to(std::string_view key) const {
  return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
}

void Section::refuse_unknown_keys() const {
  for (const auto& [key, line, value] : map_->children) {
    const bool holds_anchors = path_.empty() && key.starts_with("x-");
    if (holds_anchors || reading_->known.contains(path_, key)) continue;
    reading_->problems.emplace(
        line, fmt::format("unknown key {:?}; {}", path_to(key), reading_->known.advice(path_, key)));
  }
}

}  // namespace sketchcar
