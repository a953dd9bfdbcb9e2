#include "config/document.h"

#include <yaml-cpp/binary.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "config/json_document.h"
#include "config/syntax_advice.h"
#include "config/text_file.h"
#include "promql/model/utf8.h"

namespace sketchcar {
namespace {

constexpr std::string_view kMergeKey = "<<";
constexpr std::string_view kPlainTag = "?";
constexpr std::string_view kBinaryTag = "tag:yaml.org,2002:binary";
constexpr std::size_t kMostAliasedValues = 1'000'000;

// yaml-cpp gives the escapes \_ and \N as the single bytes of Latin-1.
std::string with_escapes_mended(std::string_view scalar) {
  std::string text;
  for (std::size_t size = 0; (size = valid_utf8_size(scalar)) < scalar.size();
       scalar.remove_prefix(size + 1)) {
    text.append(scalar.substr(0, size));
    append_utf8(text, static_cast<unsigned char>(scalar[size]));
  }
  return text.append(scalar);
}

// yaml-cpp's own tree accepts repeated keys and knows no merge keys, so this builds one from its events.
// Throwing is the only way to stop the parser.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(bool takes_any_tag) : takes_any_tag_(takes_any_tag) {}

  std::vector<NodePointer> documents;
  std::optional<std::size_t> second_start;

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp reports empty documents for ever.
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "unexpected character");
    last_start_ = mark.pos;
    if (!documents.empty() && !second_start) second_start = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    complete({.line = mark.line + 1}, mark, anchor, values_);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (!takes_any_tag_ && tag.size() > 1 && tag.starts_with('!')) {
      throw YAML::ParserException(mark, fmt::format("the tag {} is not supported", tag));
    }
    std::string text = value;
    if (tag == kBinaryTag) text = from_base64(value);
    if (value == kMergeKey && tag == kPlainTag && awaits_key()) open_.back().merges = true;
    complete({.kind = YamlNode::Kind::kText, .line = mark.line + 1, .text = with_escapes_mended(text)}, mark,
             anchor, values_);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) throw YAML::ParserException(mark, "an alias lies inside its own anchor");
    const auto& [node, values] = anchors_[anchor];
    values_ += values;
    aliased_values_ += values;
    if (aliased_values_ > kMostAliasedValues) {
      throw YAML::RepresentationException(mark,
                                          "the aliases up to here stand for more than a million values");
    }
    attach(node, mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({{.kind = YamlNode::Kind::kList, .line = mark.line + 1}, mark, anchor, values_});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({{.kind = YamlNode::Kind::kMap, .line = mark.line + 1}, mark, anchor, values_});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::size_t values_before;
    std::map<std::string, int> key_lines;
    bool merges = false;
  };

  struct Anchored {
    NodePointer node;
    std::size_t values = 0;
  };

  bool awaits_key() const {
    if (open_.empty() || open_.back().node.kind != YamlNode::Kind::kMap) return false;
    return open_.back().node.children.empty() || open_.back().node.children.back().value;
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.merges) merge(closed);
    complete(std::move(closed.node), closed.mark, closed.anchor, closed.values_before);
  }

  // A map's own keys win over merged ones, and an earlier source over a later.
  static void merge(Open& map) {
    const YamlNode::Child sources = *map.node.find(kMergeKey);
    std::erase_if(map.node.children, [](const YamlNode::Child& child) { return child.key == kMergeKey; });
    const bool is_list = sources.value->kind == YamlNode::Kind::kList;
    for (const YamlNode::Child& source : is_list ? sources.value->children : std::vector{sources}) {
      if (source.value->kind != YamlNode::Kind::kMap) {
        map.mark.line = source.line - 1;
        throw YAML::ParserException(map.mark, "<< takes the alias of a map, as in <<: *name");
      }
      for (const YamlNode::Child& child : source.value->children) {
        if (map.key_lines.emplace(child.key, child.line).second) map.node.children.push_back(child);
      }
    }
  }

  void complete(YamlNode node, const YAML::Mark& mark, YAML::anchor_t anchor, std::size_t values_before) {
    ++values_;
    auto shared = std::make_shared<const YamlNode>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {shared, values_ - values_before};
    attach(std::move(shared), mark);
  }

  void attach(NodePointer node, const YAML::Mark& mark) {
    if (open_.empty()) {
      if (node->kind != YamlNode::Kind::kNull) documents.push_back(std::move(node));
      return;
    }
    std::vector<YamlNode::Child>& siblings = open_.back().node.children;
    if (open_.back().node.kind == YamlNode::Kind::kList) {
      siblings.push_back({.line = mark.line + 1, .value = std::move(node)});
    } else if (awaits_key()) {
      start_entry(*node, mark);
    } else {
      siblings.back().value = std::move(node);
    }
  }

  void start_entry(const YamlNode& key, const YAML::Mark& mark) {
    if (!key.children.empty()) throw YAML::ParserException(mark, "a list or map stands where a key should");
    const auto [first, is_new] = open_.back().key_lines.emplace(key.text, mark.line + 1);
    if (!is_new) {
      throw YAML::RepresentationException(
          mark, fmt::format("{:?} is already set on line {}; keep one of the two", key.text, first->second));
    }
    open_.back().node.children.push_back({.key = key.text, .line = mark.line + 1});
  }

  bool takes_any_tag_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  std::size_t values_ = 0;  // So far, with each alias written out.
  std::size_t aliased_values_ = 0;
  int last_start_ = -1;
};

ForeignFile parse_yaml(const std::string& text, std::string_view file_name, bool is_foreign) {
  // yaml-cpp lets a quotation that is never closed take the rest of the file, unless a document's end
  // follows.
  std::istringstream stream(text + "...\n");
  TreeBuilder builder(is_foreign);
  Status status;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::RepresentationException& error) {
    status = error_at(file_name, error.mark.line + 1, error.msg);
  } catch (const YAML::Exception& error) {
    const SyntaxAdvice advice = explain_syntax_error(text, error.mark.line + 1, error.msg);
    status = error_at(file_name, advice.line, advice.problem);
  }
  // A slip of indentation also starts a document, but with no marker.
  const bool has_several =
      builder.second_start && text.compare(std::min(*builder.second_start, text.size()), 3, "---") == 0;
  return {.documents = std::move(builder.documents), .status = std::move(status), .has_several = has_several};
}

// YAML may start with a bracket too. A file that is neither is blamed as JSON if its first key is quoted.
ForeignFile parse(std::string_view bytes, std::string_view file_name, bool is_foreign) {
  const Result<std::string> text = decode_text(bytes, file_name);
  if (!text.ok()) return {.status = text.error()};
  ForeignFile json = parse_json(*text, file_name);
  if (json.status.ok()) return json;
  ForeignFile yaml = parse_yaml(with_surrogates_joined(*text), file_name, is_foreign);
  if (!yaml.status.ok() && looks_like_json(*text)) yaml.status = json.status;
  return yaml;
}

}  // namespace

const YamlNode::Child* YamlNode::find(std::string_view key) const {
  const auto found =
      std::find_if(children.begin(), children.end(), [key](const Child& child) { return child.key == key; });
  return found == children.end() ? nullptr : &*found;
}

Result<std::vector<NodePointer>> parse_documents(std::string_view bytes, std::string_view file_name) {
  ForeignFile file = parse(bytes, file_name, /*is_foreign=*/false);
  RETURN_IF_ERROR(file.status);
  if (!file.notes.empty()) return Error{ErrorCode::kInvalidConfig, file.notes.front()};
  return std::move(file.documents);
}

ForeignFile parse_foreign_file(std::string_view bytes, std::string_view file_name) {
  return parse(bytes, file_name, /*is_foreign=*/true);
}

std::string from_base64(const std::string& text) {
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(text);
  return {bytes.begin(), bytes.end()};
}

}  // namespace sketchcar
