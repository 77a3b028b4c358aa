#include <array>
#include <cmath>

#include "core/error.hpp"
#include "pipeline/model/model.hpp"

namespace scpipe::model {
namespace {

constexpr int64_t kFormat = 1;
constexpr std::array kKindNames{"normalize_total", "log1p",         "subtract", "divide", "clip",
                                "regress",         "regress_groups"};

// One text, since every shard's record is read and a list of texts is slow to read.
Element as_lines(const Strings& texts) {
  std::string lines;
  for (size_t row = 0; row < texts.size(); ++row) {
    for (const char letter : texts[row]) lines += letter == '\n' ? ' ' : letter;
    lines += '\n';
  }
  return Element::text(lines);
}

Strings lines_in(std::string_view text) {
  Strings lines;
  for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1))
    lines.push_back(text.substr(0, end));
  return lines;
}

class Writer {
 public:
  Mapping write(const Model& model) {
    Mapping all;
    all.set("format", Element::scalar(kFormat));
    add(all, "matrices", model.matrices);
    add(all, "projections", model.projections);
    add(all, "corrections", model.corrections);
    add(all, "classifiers", model.classifiers);
    if (!model.gene_means.means.empty()) all.set("gene_means", {of(model.gene_means)});
    all.set("gene_names", as_lines(genes_.names)).set("gene_ids", as_lines(genes_.ids));
    return all;
  }

 private:
  template <typename Fit>
  void add(Mapping& to, const char* name, const std::map<std::string, Fit>& fits) {
    Mapping list;
    for (const auto& [key, fit] : fits) {
      Mapping entry = of(fit);
      entry.set("key", Element::text(key));
      list.set(std::to_string(list.entries.size()), {std::move(entry)});
    }
    if (!fits.empty()) to.set(name, {std::move(list)});
  }

  static void add_numbers(Mapping& to, const char* name, const std::vector<double>& numbers,
                          size_t rows = 0) {
    if (numbers.empty()) return;
    Array array = Array::of(numbers);
    if (rows > 0) array.shape = {int64_t(rows), int64_t(numbers.size() / rows)};
    to.set(name, {std::move(array)});
  }

  // The tables of several runs become one.
  Element of(const GeneChoice& genes) {
    std::vector<int32_t>& rows = rows_[genes.table.get()];
    if (rows.empty()) {
      rows.assign(genes.table->names.size(), -1);
      if (!genes_.names.empty()) rows = all_of(genes.table).places_in(genes_);
    }
    return {Array::of(mapped(genes.rows, [&](int32_t row) {
      if (rows[row] >= 0) return rows[row];
      genes_.names.push_back(genes.table->names[row]);
      genes_.ids.push_back(genes.table->ids[row]);
      return rows[row] = static_cast<int32_t>(genes_.names.size()) - 1;
    }))};
  }

  static GeneChoice all_of(const std::shared_ptr<const GeneNames>& table) {
    GeneChoice genes{table, std::vector<int32_t>(table->names.size())};
    for (size_t row = 0; row < genes.size(); ++row) genes.rows[row] = static_cast<int32_t>(row);
    return genes;
  }

  Mapping of(const Recipe& recipe) {
    Mapping entry, steps;
    entry.set("genes", of(recipe.genes));
    if (!recipe.fault.empty()) entry.set("fault", Element::text(recipe.fault));
    for (const Operation& operation : recipe.operations) {
      Mapping step;
      step.set("kind", Element::text(kKindNames.at(static_cast<size_t>(operation.kind))));
      add_numbers(step, "constants", operation.constants);
      add_numbers(step, "by_gene", operation.by_gene, operation.levels.size());
      if (operation.counted.table) step.set("counted", of(operation.counted));
      if (!operation.keys.empty()) step.set("keys", Element::texts(operation.keys));
      if (!operation.levels.empty()) step.set("levels", Element::texts(operation.levels));
      steps.set(std::to_string(steps.entries.size()), {std::move(step)});
    }
    if (!steps.entries.empty()) entry.set("steps", {std::move(steps)});
    return entry;
  }

  Mapping of(const LinearMap& map) {
    Mapping entry = of(map.recipe);
    add_numbers(entry, "weights", map.weights, map.means.size());
    add_numbers(entry, "means", map.means);
    add_numbers(entry, "offsets", map.offsets);
    return entry;
  }

  Mapping of(const Projection& projection) {
    return std::move(of(projection.map).set("fingerprint", Element::text(projection.fingerprint)));
  }

  Mapping of(const Classifier& classifier) {
    return std::move(of(classifier.map).set("classes", Element::texts(classifier.classes)));
  }

  Mapping of(const GeneMeans& means) {
    Mapping entry;
    entry.set("genes", of(means.genes)).set("are_of_logs", Element::scalar(means.are_of_logs));
    add_numbers(entry, "means", means.means);
    return entry;
  }

  static Mapping of(const Correction& correction) {
    Mapping entry;
    entry.set("fingerprint", Element::text(correction.fingerprint))
        .set("basis", Element::text(correction.basis))
        .set("basis_fingerprint", Element::text(correction.basis_fingerprint))
        .set("keys", Element::texts(correction.keys))
        .set("sigma", Element::scalar(correction.centres.sigma));
    add_numbers(entry, "sizes", correction.centres.sizes);
    add_numbers(entry, "means", correction.centres.means, correction.centres.sizes.size());
    return entry;
  }

  GeneNames genes_;
  std::map<const GeneNames*, std::vector<int32_t>> rows_;
};

class Reader {
 public:
  Reader(const Mapping& all, const std::string& file)
      : all_(all),
        file_(file),
        genes_(std::make_shared<GeneNames>(GeneNames{lines_in(text_at(all, {"gene_names"})),
                                                     lines_in(text_at(all, {"gene_ids"}))})) {}

  Model read() const {
    if (numbers_at(all_, {"format"}) != std::vector<double>{kFormat})
      throw UserError("the model in {} is of a later scpipe; install that version", file_);
    require(genes_->names.size() == genes_->ids.size());
    Model model;
    for (const Mapping* entry : list(all_, "matrices"))
      model.matrices[text_at(*entry, {"key"})] = recipe(*entry);
    for (const Mapping* entry : list(all_, "projections"))
      model.projections[text_at(*entry, {"key"})] = {text_at(*entry, {"fingerprint"}), map(*entry)};
    for (const Mapping* entry : list(all_, "corrections"))
      model.corrections[text_at(*entry, {"key"})] = correction(*entry);
    for (const Mapping* entry : list(all_, "classifiers")) {
      const Classifier& classifier = model.classifiers[text_at(*entry, {"key"})] = {
          texts_at(*entry, {"classes"}), map(*entry)};
      require(std::ssize(classifier.classes) == classifier.map.width());
    }
    if (const auto* entry = find_as<Mapping>(all_, {"gene_means"})) {
      model.gene_means = {genes(*entry, "genes"), numbers_at(*entry, {"means"}),
                          numbers_at(*entry, {"are_of_logs"}) == std::vector{1.0}};
      require(model.gene_means.means.size() == model.gene_means.genes.size());
    }
    return model;
  }

 private:
  void require(bool holds) const {
    if (holds) return;
    throw UserError("the model in {}, uns['scpipe']['model'], is damaged; run its config again",
                    file_);
  }

  std::vector<const Mapping*> list(const Mapping& in, const char* name) const {
    const auto* numbered = find_as<Mapping>(in, {name});
    std::vector<const Mapping*> entries;
    while (numbered != nullptr && entries.size() < numbered->entries.size()) {
      entries.push_back(find_as<Mapping>(*numbered, {std::to_string(entries.size())}));
      require(entries.back() != nullptr);
    }
    return entries;
  }

  GeneChoice genes(const Mapping& in, const char* name) const {
    return {genes_, mapped(numbers_at(in, {name}), [&](double row) {
              require(row >= 0 && row < static_cast<double>(genes_->names.size()));
              return static_cast<int32_t>(row);
            })};
  }

  Operation operation(const Mapping& step, size_t gene_count) const {
    const auto* const name = std::ranges::find(kKindNames, text_at(step, {"kind"}));
    require(name != kKindNames.end());
    Operation read{.kind = static_cast<Operation::Kind>(name - kKindNames.begin()),
                   .constants = numbers_at(step, {"constants"}),
                   .by_gene = numbers_at(step, {"by_gene"}),
                   .keys = texts_at(step, {"keys"}),
                   .levels = texts_at(step, {"levels"})};
    if (read.kind == Operation::Kind::normalize_total) read.counted = genes(step, "counted");
    const std::array<size_t, kKindNames.size()> constants{1, 1, 0, 0, 2, read.keys.size() + 1, 0};
    const std::array<size_t, kKindNames.size()> tables{0, 0, 1, 1, 0, 1, read.levels.size()};
    const auto kind = static_cast<size_t>(read.kind);
    require(read.constants.size() == constants.at(kind) &&
            read.by_gene.size() == tables.at(kind) * gene_count &&
            (read.kind != Operation::Kind::regress_groups || read.keys.size() == 1));
    return read;
  }

  Recipe recipe(const Mapping& entry) const {
    Recipe read{.genes = genes(entry, "genes"), .fault = text_at(entry, {"fault"})};
    for (const Mapping* step : list(entry, "steps"))
      read.operations.push_back(operation(*step, read.genes.size()));
    return read;
  }

  LinearMap map(const Mapping& entry) const {
    LinearMap read{recipe(entry), numbers_at(entry, {"weights"}), numbers_at(entry, {"means"}),
                   numbers_at(entry, {"offsets"})};
    require(read.means.size() == read.recipe.genes.size() && !read.weights.empty() &&
            read.weights.size() == read.means.size() * read.offsets.size());
    return read;
  }

  Correction correction(const Mapping& entry) const {
    const std::vector<double> sigma = numbers_at(entry, {"sigma"});
    require(sigma.size() == 1 && sigma[0] > 0);
    return {text_at(entry, {"fingerprint"}),
            text_at(entry, {"basis"}),
            text_at(entry, {"basis_fingerprint"}),
            texts_at(entry, {"keys"}),
            {sigma[0], numbers_at(entry, {"sizes"}), numbers_at(entry, {"means"})}};
  }

  const Mapping& all_;
  const std::string& file_;
  std::shared_ptr<const GeneNames> genes_;
};

}  // namespace

Mapping stored(const Model& model) {
  return Writer().write(model);
}

Model model_in(const Mapping& stored, const std::string& file) {
  return Reader(stored, file).read();
}

}  // namespace scpipe::model
