#include "config/json_document.h"

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "config/text_file.h"

namespace sketchcar {
namespace {

constexpr std::size_t kDeepestNesting = 500;

// The library's own tree keeps neither lines nor the spelling of numbers, so this builds one from its events.
class JsonTreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  JsonTreeBuilder(const std::string& text, std::string_view file_name)
      : text_(text), file_name_(file_name), stream_(text) {}

  ForeignFile build() && {
    nlohmann::json::sax_parse(stream_, this, nlohmann::json::input_format_t::json, /*strict=*/true,
                              /*ignore_comments=*/true);
    if (!file_.status.ok()) return {.status = file_.status};
    return std::move(file_);
  }

  bool null() override { return attach({.line = line()}); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& written) override { return scalar(written); }
  bool string(string_t& value) override { return scalar(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return null(); }
  bool start_object(std::size_t /*size*/) override { return open(YamlNode::Kind::kMap); }
  bool start_array(std::size_t /*size*/) override { return open(YamlNode::Kind::kList); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    Open& map = open_.back();
    const auto [position, is_new] = map.positions.emplace(name, map.node.children.size());
    map.awaited = position->second;
    if (is_new) map.node.children.push_back({.key = name});
    YamlNode::Child& entry = map.node.children[map.awaited];
    if (!is_new) {
      file_.notes.push_back(fmt::format("{}:{}: {:?} is already set on line {}; keep one of the two",
                                        file_name_, line(), name, entry.line));
    }
    entry.line = line();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // The library's message starts with its own name for the error, and may quote a token of any length.
    std::string_view cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix(dash == std::string_view::npos ? cause.find("] ") + 2 : dash + 3);
    return fail(fmt::format("not valid JSON: {}", cause.substr(0, cause.find("; last read"))));
  }

 private:
  struct Open {
    YamlNode node;
    std::map<std::string, std::size_t> positions;
    std::size_t awaited = 0;  ///< Of a map, the entry whose value comes next.
  };

  /// Of the last character that the parser has taken.
  int line() {
    const auto taken = static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < taken; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  bool fail(std::string_view problem) {
    file_.status = error_at(file_name_, line(), problem);
    return false;
  }

  bool scalar(std::string text) {
    return attach({.kind = YamlNode::Kind::kText, .line = line(), .text = std::move(text)});
  }

  bool open(YamlNode::Kind kind) {
    if (open_.size() == kDeepestNesting)
      return fail(fmt::format("brackets are nested over {} deep", kDeepestNesting));
    open_.push_back({{.kind = kind, .line = line()}});
    return true;
  }

  bool close() {
    YamlNode node = std::move(open_.back().node);
    open_.pop_back();
    return attach(std::move(node));
  }

  bool attach(YamlNode node) {
    const NodePointer shared = std::make_shared<const YamlNode>(std::move(node));
    if (open_.empty()) {
      if (shared->kind != YamlNode::Kind::kNull) file_.documents.push_back(shared);
    } else if (open_.back().node.kind == YamlNode::Kind::kList) {
      open_.back().node.children.push_back({.line = shared->line, .value = shared});
    } else {
      open_.back().node.children[open_.back().awaited].value = shared;
    }
    return true;
  }

  std::string_view text_;
  std::string_view file_name_;
  std::istringstream stream_;
  std::size_t counted_ = 0;
  int line_ = 1;
  std::vector<Open> open_;
  ForeignFile file_;
};

}  // namespace

ForeignFile parse_json(const std::string& text, std::string_view file_name) {
  return JsonTreeBuilder(text, file_name).build();
}

std::string with_surrogates_joined(std::string_view text) {
  constexpr std::size_t kPairSize = 12;
  if (text.find_first_not_of(" \t\n") != text.find_first_of("{[")) return std::string(text);
  std::string joined;
  for (std::size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
    const std::string_view pair = text.substr(at, kPairSize);
    const auto character =
        nlohmann::json::parse(fmt::format("\"{}\"", pair), nullptr, /*allow_exceptions=*/false);
    const std::string decoded = character.is_string() ? character.get<std::string>() : "";
    const bool is_pair = decoded.size() == 4 && decoded[0] >= '\xF0' && decoded[0] <= '\xF4';
    joined.append(text.substr(0, at)).append(is_pair ? decoded : pair.substr(0, 2));
    text.remove_prefix(at + (is_pair ? pair : pair.substr(0, 2)).size());
  }
  return joined.append(text);
}

bool looks_like_json(std::string_view text) {
  const std::size_t word = text.find_first_not_of(" \t\n{[");
  return text.find_first_of("{[") < word && (word == std::string_view::npos || text[word] == '"');
}

}  // namespace sketchcar
