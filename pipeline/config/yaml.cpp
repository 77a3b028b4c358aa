#include "pipeline/config/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace scpipe {
namespace {

using Kind = ConfigNode::Kind;

// Builds the tree from the parser's events. Unlike YAML::Load, that sees repeated keys and can stop
// at a limit.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string name, Mistakes& mistakes) : name_(std::move(name)), mistakes_(mistakes) {}

  ConfigNode take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(counted({.place = place(mark)}), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    ConfigNode node{.kind = Kind::scalar,
                    .place = place(mark),
                    .text = value,
                    .quoted = tag == "!" || tag == "tag:yaml.org,2002:str"};
    if (!node.quoted && value == "None") node.kind = Kind::null;
    check_spelling(node, tag);
    add(counted(std::move(node)), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw UserError("{}: this alias stands inside the value that it refers to", place(mark));
    }
    count_tree(found->second, open_.size(), place(mark));
    ConfigNode copy = found->second;
    copy.place = place(mark);
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({counted({.kind = Kind::list, .place = place(mark)}), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({counted({.kind = Kind::map, .place = place(mark)}), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  // A list or map whose end is yet to come.
  struct Open {
    ConfigNode node;
    YAML::anchor_t anchor;
    std::optional<ConfigNode> key;  // waiting for its value
    std::map<std::string, std::string> key_places;
    std::vector<ConfigNode> merged;  // by `<<`
  };

  std::string place(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", name_, mark.line + 1);
  }

  void count_tree(const ConfigNode& node, size_t depth, const std::string& where) {
    if (depth > kMostConfigDepth) {
      throw UserError("{}: nested deeper than the limit of {} levels", where, kMostConfigDepth);
    }
    bytes_ += node.key.size() + node.text.size();
    if (++values_ > kMostConfigValues || bytes_ > kMostConfigBytes) {
      throw UserError(
          "{}: with its aliases spelled out, the config passes the limit of {} values or {}", where,
          with_commas(kMostConfigValues), as_size(kMostConfigBytes));
    }
    for (const ConfigNode& child : node.children) count_tree(child, depth + 1, where);
  }

  ConfigNode counted(ConfigNode node) {
    count_tree(node, open_.size(), node.place);
    return node;
  }

  // What editors and word processors leave behind, and YAML would take as part of the value.
  void check_spelling(const ConfigNode& node, const std::string& tag) {
    const std::string& text = node.text;
    if (!is_utf8(text)) {
      throw UserError("{}: this line is not UTF-8; save the config as UTF-8", node.place);
    }
    if (text.find('\0') != std::string::npos) {
      throw UserError("{}: this line has a NUL character", node.place);
    }
    if (tag.size() > 1 && tag[0] == '!') {
      mistakes_.add(node.place,
                    fmt::format("YAML reads '{}' as a tag; put the value in quotes", tag));
    }
    if (node.quoted) return;
    if (text.starts_with("\u201c") || text.starts_with("\u2018") || text.starts_with("\u201e")) {
      mistakes_.add(node.place, fmt::format("{} has curly quotes; use straight ones", text));
    }
    if (text.starts_with("\u00a0") || text.ends_with("\u00a0") ||
        text.find(":\u00a0") != std::string::npos) {
      mistakes_.add(node.place, "this line has a non-breaking space; use an ordinary one");
    }
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (ConfigNode& entry : done.merged) {
      if (done.key_places.emplace(entry.key, entry.place).second) {
        done.node.children.push_back(std::move(entry));
      }
    }
    add(std::move(done.node), done.anchor);
  }

  void add(ConfigNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count_tree(node, 0, node.place);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      set_root(std::move(node));
    } else if (Open& parent = open_.back(); parent.node.kind == Kind::list) {
      parent.node.children.push_back(std::move(node));
    } else if (!parent.key) {
      parent.key = std::move(node);
    } else {
      add_entry(parent, *parent.key, std::move(node));
      parent.key.reset();
    }
  }

  void set_root(ConfigNode node) {
    if (node.kind == Kind::null) return;
    if (root_.kind != Kind::null) {
      throw UserError(
          "{}: a second YAML document starts here; a config is one document, with its keys at one "
          "indentation",
          node.place);
    }
    root_ = std::move(node);
  }

  void add_entry(Open& map, const ConfigNode& key, ConfigNode value) {
    if (key.kind == Kind::list || key.kind == Kind::map) {
      mistakes_.add(key.place,
                    "a key must be a word; put a value that starts with { or [ in quotes");
      return;
    }
    if (key.text == "<<" && !key.quoted) return merge(map, key.place, value);
    value.key = key.kind == Kind::null && key.text.empty() ? "null" : key.text;
    value.place = key.place;
    const auto first = map.key_places.emplace(value.key, value.place);
    if (first.second) {
      map.node.children.push_back(std::move(value));
    } else {
      mistakes_.add(value.place, fmt::format("the key '{}' is repeated; it first stands at {}",
                                             value.key, first.first->second));
    }
  }

  void merge(Open& map, const std::string& where, const ConfigNode& source) {
    if (source.kind == Kind::map) {
      map.merged.insert(map.merged.end(), source.children.begin(), source.children.end());
    } else if (source.kind == Kind::list) {
      for (const ConfigNode& element : source.children) merge(map, where, element);
    } else {
      mistakes_.add(where, "'<<' merges maps, not " + source.described());
    }
  }

  std::string name_;
  Mistakes& mistakes_;
  ConfigNode root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, ConfigNode> anchors_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

// yaml-cpp's messages describe its own state, so add the usual cause.
std::string likely_cause(const std::string& text, const YAML::Exception& error) {
  std::istringstream lines(text);
  std::string line;
  for (int i = 0; i <= error.mark.line; ++i) std::getline(lines, line);
  std::erase(line, '\0');  // enough of UTF-16 for this purpose
  const auto said = [&](const char* words) { return error.msg.find(words) != std::string::npos; };
  const auto has = [&](const char* words) { return line.find(words) != std::string::npos; };

  if (line.find('\t') < line.find_first_not_of(" \t")) return "indent with spaces, not tabs";
  if (has("```")) return "remove the ``` lines that came with the pasted text";
  if (text.find("\u00a0") != std::string::npos) {
    return "the file has non-breaking spaces; replace them with ordinary ones";
  }
  if (said("escape") || said("hex")) return "put a value with backslashes in 'single quotes'";
  if (said("anchor") || said("alias")) return "put a value that starts with * or & in quotes";
  if (has("`") || has(" in [") || has("}_") || has("}.") || has("}/") || has("}-")) {
    return "put a value that has `, [ or { in quotes";
  }
  if (said("flow")) return "look for an unclosed bracket or a missing comma, here or above";
  return "check the indentation, the quotes and the space after each colon, here and on the line "
         "above";
}

bool holds_maps(const ConfigNode& node) {
  return std::ranges::any_of(node.children,
                             [](const ConfigNode& child) { return child.kind == Kind::map; });
}

// In block style at the top and for the list of stages, and on one line below that.
void emit(const ConfigNode& node, int depth, YAML::Emitter& out) {
  if (node.kind == Kind::null) {
    out << YAML::Null;
  } else if (node.kind == Kind::scalar) {
    if (node.quoted) out << YAML::DoubleQuoted;
    out << node.text;
  } else if (node.kind == Kind::list) {
    out << (depth <= 1 && holds_maps(node) ? YAML::Block : YAML::Flow) << YAML::BeginSeq;
    for (const ConfigNode& child : node.children) emit(child, depth + 1, out);
    out << YAML::EndSeq;
  } else {
    const bool is_stage = depth == 2 && node.key.empty();
    out << (depth <= 1 || is_stage ? YAML::Block : YAML::Flow) << YAML::BeginMap;
    for (const ConfigNode& child : node.children) {
      out << YAML::Key << child.key << YAML::Value;
      emit(child, depth + 1, out);
    }
    out << YAML::EndMap;
  }
}

}  // namespace

ConfigNode parse_yaml(const std::string& text, const std::string& name, Mistakes& mistakes) {
  TreeBuilder builder(name, mistakes);
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    // Some malformed texts yield empty documents without end.
    for (int empty_allowed = 8; parser.HandleNextDocument(builder); --empty_allowed) {
      if (empty_allowed == 0) throw UserError("{}: not valid YAML; look for a stray comma", name);
    }
  } catch (const YAML::Exception& error) {
    throw UserError("{}:{}: not valid YAML ({}); {}", name, std::max(error.mark.line, 0) + 1,
                    error.msg, likely_cause(text, error));
  }
  ConfigNode root = builder.take_root();
  root.place = name;
  return root;
}

ConfigNode read_yaml(const std::filesystem::path& file, Mistakes& mistakes) {
  const std::string name = file.string();
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  constexpr size_t kPiece = 1 << 16;
  while (stream && text.size() <= kMostConfigBytes) {
    const size_t used = text.size();
    text.resize(used + kPiece);
    stream.read(&text[used], kPiece);
    text.resize(used + stream.gcount());
  }
  if (!stream && !stream.eof()) {
    throw UserError("can't read the config {}: {}", name, errno_text(errno));
  }
  if (text.starts_with("\x89HDF") || text.starts_with("PAR1") || text.starts_with("\x1f\x8b")) {
    throw UserError("{} is a data file; give a YAML config, and name this file as its input", name);
  }
  if (text.size() > kMostConfigBytes) {
    throw UserError("{} is larger than the limit of {} for a config", name,
                    as_size(kMostConfigBytes));
  }
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  return parse_yaml(text, name, mistakes);
}

std::string emit_yaml(const ConfigNode& node) {
  YAML::Emitter out;
  emit(node, 0, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace scpipe
