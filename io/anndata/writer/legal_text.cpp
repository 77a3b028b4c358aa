#include "io/anndata/writer/legal_text.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/log.hpp"
#include "core/text.hpp"

namespace scpipe::output {
namespace {

bool is_legal(std::string_view text) {
  return text.find('\0') == std::string_view::npos && is_utf8(text);
}

std::string legal_name(const std::string& name, NameOf kind) {
  std::string legal = legal_text(name);
  if (kind != NameOf::field) std::replace(legal.begin(), legal.end(), '/', '_');
  if (legal.empty() || (legal == "." && kind != NameOf::field)) return "unnamed";
  return kind == NameOf::column && legal == "_index" ? "_index_" : legal;
}

}  // namespace

std::string legal_text(std::string_view text) {
  std::string legal;
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0 || text[0] == '\0') {
      legal += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      legal += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return legal;
}

std::optional<Strings> repaired(const Strings& strings) {
  const std::string& characters = strings.characters();
  const auto is_plain = [](char letter) { return static_cast<signed char>(letter) > 0; };
  if (std::ranges::all_of(characters, is_plain)) return std::nullopt;
  size_t legal = 0;
  while (legal < strings.size() && is_legal(strings[legal])) ++legal;
  if (legal == strings.size()) return std::nullopt;
  Strings copy;
  copy.reserve(strings.size(), characters.size());
  for (size_t i = 0; i < strings.size(); ++i) copy.push_back(legal_text(strings[i]));
  return copy;
}

void warn_of_repaired_text(const std::string& where) {
  log::warn("{} has NUL or bytes that aren't UTF-8; the output spells them as \\xNN", where);
}

std::vector<std::string> legal_names(const std::vector<std::string>& names, NameOf kind,
                                     const std::string& where) {
  std::vector<std::string> legal;
  std::vector<size_t> changed;
  std::unordered_set<std::string> taken;
  for (const std::string& name : names) {
    legal.push_back(legal_name(name, kind));
    if (legal.back() != name || !taken.insert(name).second) changed.push_back(legal.size() - 1);
  }
  for (const size_t i : changed) {
    const std::string stem = legal[i];
    for (int copy = 1; !taken.insert(legal[i]).second; ++copy) {
      legal[i] = fmt::format("{}-{}", stem, copy);
    }
    log::warn("'{}' in {} is written as '{}', since anndata can't save it under that name",
              legal_text(names[i]), where, legal[i]);
  }
  return legal;
}

}  // namespace scpipe::output
