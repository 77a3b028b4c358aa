#include "io/anndata/writer/mudata.hpp"

#include <fmt/format.h>

#include <numeric>

namespace scpipe::output {

MuDataLayout::MuDataLayout(const Strings& genes, Mapping& uns,
                           const std::vector<std::string>& matrices)
    : modalities_{{"rna", {.index = genes}}} {
  for (const std::string& name : matrices) {
    const auto* entry = find_as<Mapping>(uns, {name});
    const auto* var = find_as<Table>(uns, {name, "var"});
    if (var == nullptr || entry->entries.size() > 1 || name == "rna") continue;
    modalities_.emplace_back(name, *var);
    uns.erase(name);
  }
}

std::vector<NewNode> MuDataLayout::nodes(int64_t cells, const std::string& names_path,
                                         const std::vector<std::string>& parts) const {
  std::vector<NewNode> nodes{
      {"mod", {{"mod-order", mapped(modalities_, [](const auto& one) { return one.first; })}}}};
  const auto add_cells = [&](const std::string& path) {
    NewNode frame{path, encoded_as("dataframe")};
    frame.attributes.insert(frame.attributes.end(), {{"_index", std::string("_index")},
                                                     {"column-order", std::vector<std::string>()}});
    nodes.insert(nodes.end(), {frame, {path + "/_index", {}, NewNode::Link{names_path}}});
  };
  Encoder encoder(nodes, false);
  Table all;
  for (const auto& [name, var] : modalities_) {
    const std::string path = "mod/" + name;
    nodes.push_back({path, encoded_as("anndata")});
    all.index.append(var.index);
    if (name == "rna") {
      for (const std::string& part : parts)
        nodes.push_back({fmt::format("{}/{}", path, part), {}, NewNode::Link{part, true}});
      continue;
    }
    nodes.push_back({path + "/X", {}, NewNode::Link{"mod/rna/obsm/" + name, true}});
    add_cells(path + "/obs");
    encoder.table(path + "/var", var);
  }

  // Which of all cells and features each modality has, and where among its own, counted from 1.
  Mapping obsm, obsmap, varm, varmap;
  const auto add_map = [](const std::string& name, int64_t size, Range own, Mapping& marks,
                          Mapping& places) {
    std::vector<uint32_t> numbers(size);
    std::iota(numbers.begin() + own.begin, numbers.begin() + own.end, 1);
    marks.set(name,
              {Array::of(Mask(mapped(numbers, [](uint32_t n) -> uint8_t { return n > 0 ? 1 : 0; })),
                         DType::boolean)});
    places.set(name, {Array::of(numbers)});
  };
  Range features;
  for (const auto& [name, var] : modalities_) {
    features = {features.end, features.end + std::ssize(var.index)};
    add_map(name, cells, {0, cells}, obsm, obsmap);
    add_map(name, std::ssize(all.index), features, varm, varmap);
  }
  add_cells("obs");
  encoder.table("var", std::move(all));
  encoder.element("obsm", {std::move(obsm)});
  encoder.element("obsmap", {std::move(obsmap)});
  encoder.element("varm", {std::move(varm)});
  encoder.element("varmap", {std::move(varmap)});
  for (const char* empty : {"obsp", "varp", "uns"}) encoder.element(empty, {Mapping()});
  return nodes;
}

}  // namespace scpipe::output
