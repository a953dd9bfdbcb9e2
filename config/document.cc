#include "config/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>

#include "config/syntax_advice.h"
#include "config/text_file.h"
#include "promql/model/utf8.h"

namespace sketchcar {
namespace {

using NodePointer = std::shared_ptr<const YamlNode>;
constexpr std::string_view kMergeKey = "<<";

// yaml-cpp's own tree accepts repeated keys and knows no merge keys, so this builds one from its events.
// Throwing is the only way to stop the parser.
class TreeBuilder final : public YAML::EventHandler {
 public:
  std::vector<NodePointer> documents;

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp reports empty documents for ever.
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "unexpected character");
    last_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    complete({.line = mark.line + 1}, mark, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag.size() > 1 && tag.starts_with('!')) {
      throw YAML::ParserException(mark, fmt::format("the tag {} is not supported", tag));
    }
    complete({.kind = YamlNode::Kind::kText, .line = mark.line + 1, .text = value}, mark, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) throw YAML::ParserException(mark, "an alias lies inside its own anchor");
    attach(anchors_[anchor], mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({{.kind = YamlNode::Kind::kList, .line = mark.line + 1}, mark, anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({{.kind = YamlNode::Kind::kMap, .line = mark.line + 1}, mark, anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::map<std::string, int> key_lines;
  };

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.key_lines.contains(std::string(kMergeKey))) merge(closed);
    complete(std::move(closed.node), closed.mark, closed.anchor);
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

  void complete(YamlNode node, const YAML::Mark& mark, YAML::anchor_t anchor) {
    auto shared = std::make_shared<const YamlNode>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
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
    } else if (!siblings.empty() && !siblings.back().value) {
      siblings.back().value = std::move(node);
    } else {
      start_entry(*node, mark);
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

  std::vector<Open> open_;
  std::map<YAML::anchor_t, NodePointer> anchors_;
  int last_start_ = -1;
};

std::optional<unsigned> escaped_unit_at(std::string_view text, std::size_t at) {
  if (at + 6 > text.size() || text.substr(at, 2) != "\\u") return std::nullopt;
  unsigned unit = 0;
  const char* const end = text.data() + at + 6;
  return std::from_chars(end - 4, end, unit, 16).ptr == end ? std::optional(unit) : std::nullopt;
}

// JSON escapes a character past U+FFFF as two surrogates, which yaml-cpp refuses.
std::string with_surrogate_escapes_joined(std::string_view json) {
  std::string joined;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const std::optional<char32_t> pair =
        join_surrogates(escaped_unit_at(json, at).value_or(0), escaped_unit_at(json, at + 6).value_or(0));
    if (pair) {
      append_utf8(joined, *pair);
      at += 11;
    } else {
      if (json.substr(at, 2) == "\\\\") joined += json[at++];
      joined += json[at];
    }
  }
  return joined;
}

}  // namespace

const YamlNode::Child* YamlNode::find(std::string_view key) const {
  const auto found =
      std::find_if(children.begin(), children.end(), [key](const Child& child) { return child.key == key; });
  return found == children.end() ? nullptr : &*found;
}

Result<std::vector<NodePointer>> parse_documents(std::string_view bytes, std::string_view file_name) {
  ASSIGN_OR_RETURN(const std::string text, decode_text(bytes, file_name));
  // yaml-cpp lets a quotation that is never closed take the rest of the file, unless a document's end
  // follows.
  std::istringstream stream((looks_like_json(text) ? with_surrogate_escapes_joined(text) : text) + "...\n");
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::RepresentationException& error) {
    return error_at(file_name, error.mark.line + 1, error.msg);
  } catch (const YAML::Exception& error) {
    const SyntaxAdvice advice = explain_syntax_error(text, error.mark.line + 1, error.msg);
    return error_at(file_name, advice.line, advice.problem);
  }
  return std::move(builder.documents);
}

}  // namespace sketchcar
