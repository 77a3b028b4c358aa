#include "pipeline/stages/ingest/mapping.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/kmeans/point_set.hpp"
#include "pipeline/stages/ingest/novelty.hpp"
#include "pipeline/stages/ingest/symphony.hpp"

namespace scpipe::ingest {
namespace {

class Mapper {
 public:
  Mapper(const Task& task, Projected projected, Analysis& analysis)
      : task_(task),
        settings_(task.settings),
        analysis_(analysis),
        kept_(kept_positions(*analysis.view.cells())),
        embeddings_(std::move(projected.embeddings)),
        predictions_(std::move(projected.predictions)),
        new_types_(std::move(projected.new_types)) {}

  void run() {
    find_batches();
    for (const Reference::Embedding& each : task_.reference.embeddings()) {
      if (each.correction == nullptr) continue;
      Array& basis = embeddings_.at(each.basis);
      Array corrected = Array::zeros(DType::f32, basis.shape, analysis_.threads);
      std::vector<float> shifts =
          correct(analysis_, each.correction->centres, batches_, basis.as<float>(),
                  corrected.as<float>(), width_of(basis));
      // Harmony may have taken its basis's key.
      if (each.key == each.basis) uncorrected_[each.key] = std::move(basis);
      embeddings_[each.key] = std::move(corrected);
      if (&each == task_.basis) shifts_ = std::move(shifts);
    }
    if (task_.basis != nullptr) go_by_neighbours();
    for (const std::string& column : settings_.obs) record(column, predictions_.at(column));
    record_confidence();
    record_embeddings();
  }

 private:
  static int32_t width_of(const Array& array) { return static_cast<int32_t>(array.shape[1]); }

  void find_batches() {
    batches_.of_cell.resize(kept_.size());
    for (const std::string& key : settings_.batch_key) {
      const Groups groups = Groups::by(*analysis_.obs.find(key), analysis_.ranks);
      if (const int64_t cells = groups.sizes(*analysis_.view.cells(), analysis_.ranks).back()) {
        throw UserError("ingest: '{}' is missing for {}; label them, or choose another batch_key",
                        key, plural(cells, "cell"));
      }
      const auto codes = mapped(kept_, [&](int64_t cell) { return groups.of_cell[cell]; });
      batches_.count =
          static_cast<int32_t>(split_groups(batches_.of_cell, codes, analysis_.ranks).size());
    }
  }

  void go_by_neighbours() {
    const Reference& reference = task_.reference;
    int64_t floats = task_.dims + 2 + 4 * std::ssize(settings_.obs);
    for (const Reference::Map& map : task_.maps) floats += map.dims;
    const auto room = analysis_.store.reserve({.host = 4 * floats * reference.cells()},
                                              "ingest's copy of " + reference.name());
    const Reference::Coordinates points = reference.coordinates(task_.basis->key, task_.dims);

    const std::string& basis = task_.basis->basis;
    const Array& projection = (uncorrected_.contains(basis) ? uncorrected_ : embeddings_).at(basis);
    Query query{embeddings_.at(task_.basis->key).as<float>(), width_of(projection), task_.dims};
    Buffer for_corrected;
    if (task_.basis->correction == nullptr) {
      const size_t count = query.cells() * query.dims;
      const std::span corrected(for_corrected.room_for<float>(count), count);
      const auto rows = query.rows_of({0, query.cells()}, for_corrected, analysis_.threads);
      const std::vector<float> shifts =
          correct(analysis_, soft_centres_of(analysis_, points.values, task_.dims), batches_, rows,
                  corrected, task_.dims);
      shifts_.resize(size_t{1} * batches_.count * query.width);
      for (size_t i = 0; i < shifts.size(); ++i)
        shifts_[i / task_.dims * query.width + i % task_.dims] = shifts[i];
      query = {corrected, task_.dims, task_.dims};
    }
    // The correction draws a new type into the nearest old one. A whole batch's shift doesn't.
    const Query unbent{projection.as<float>(), width_of(projection), task_.dims, shifts_,
                       batches_.of_cell};

    std::vector<std::string> columns = settings_.obs;
    std::erase_if(columns, [&](const std::string& name) { return predictions_.contains(name); });
    const Table obs = reference.obs(columns);
    Transfer transfer;
    if (task_.basis->key != basis) transfer.moved = reference.distances_from(basis, points);
    for (const Table::Entry& entry : obs.columns) add(entry.name, *entry.column, transfer);
    for (const Reference::Map& map : task_.maps) {
      Array& to = embeddings_[map.key] = Array::zeros(DType::f32, {std::ssize(kept_), map.dims});
      transfer.maps.push_back({reference.coordinates(map.key, map.dims), to.as<float>()});
    }
    const auto k = static_cast<int32_t>(std::min(settings_.n_neighbors, reference.cells()));
    std::vector<float> distances = transfer.run(analysis_, points.values, query, unbent, k);
    const float usual_limit = std::exp(smooth_remoteness(analysis_, unbent, distances));
    for (float& distance : distances) distance = std::exp(distance);
    mark_unknown(distances, settings_.max_distance.value_or(usual_limit));
    set_numbers(settings_.distance_key(), distances);
    if (!task_.maps.empty()) record_outline(task_.maps[0].key, transfer.maps[0].of_reference);
  }

  void add(const std::string& name, const Column& column, Transfer& transfer) {
    Prediction& to = predictions_[name];
    to.values.resize(kept_.size());
    if (is_measurement(column)) return transfer.measurements.push_back({&column, &to});
    Communicator alone;
    Groups groups = Groups::by(column, alone);
    const std::optional<Reference::Centres> centres = task_.reference.centres_of(name);
    to.names =
        centres
            ? cluster_names(std::ssize(centres->points.values) / centres->points.dims).to_vector()
            : groups.names;
    if (to.names.empty()) {
      throw UserError("ingest: no cell of {} has a '{}'; choose other obs", task_.reference.name(),
                      name);
    }
    for (int32_t& group : groups.of_cell) {
      if (group == groups.count() - 1) group = -1;
      if (group >= 0 && centres) group = std::stoi(groups.names[group]);
    }
    to.labels.assign(kept_.size(), -1);
    if (centres) {
      const Array& space = embeddings_.at(centres->embedding);
      const Query all{space.as<float>(), width_of(space), centres->points.dims};
      const auto room = analysis_.store.reserve({.host = 4 * all.cells() * all.dims}, "ingest");
      Buffer rows;
      kmeans::PointSet points(analysis_, all.rows_of({0, all.cells()}, rows, analysis_.threads),
                              all.dims);
      points.forget_labels();
      points.assign(centres->points.values);
      to.labels = points.labels();
      by_centres_.push_back(name);
    }
    transfer.labels.push_back({std::move(groups.of_cell), centres.has_value(), &to});
  }

  void mark_unknown(const std::vector<float>& distances, double limit) {
    int64_t unknown = 0;
    for (size_t cell = 0; cell < distances.size(); ++cell) {
      const bool is_new = !new_types_.cells.empty() && new_types_.cells[cell] != 0;
      if (distances[cell] <= limit && !is_new) continue;
      ++unknown;
      for (auto& [name, prediction] : predictions_) {
        if (contains(by_centres_, name)) continue;
        prediction.values[cell] = prediction.names.empty() ? NAN : 0;
        if (!prediction.names.empty()) prediction.labels[cell] = -1;
      }
    }
    unknown = analysis_.ranks.sum(unknown);
    log::info("ingest: {} of {} are unlike any of the reference's, with a {} above {:.3g}{}",
              with_commas(unknown), plural(analysis_.count_cells(analysis_.view), "cell"),
              settings_.distance_key(), limit,
              new_types_.markers.empty()
                  ? ""
                  : " or with markers that it lacks: " + some_of(new_types_.markers, 10));
    if (!new_types_.markers.empty())
      entry().set("foreign_markers", Element::texts(new_types_.markers));
    entry().set("max_distance", Element::scalar(limit)).set("n_unknown", Element::scalar(unknown));
  }

  Mapping& entry() { return analysis_.entry(settings_.uns_key()); }

  void set_numbers(const std::string& name, const std::vector<float>& values) {
    const auto to = analysis_.add_obs(name, DType::f32)->values.as<float>();
    for (size_t place = 0; place < kept_.size(); ++place) to[kept_[place]] = values[place];
  }

  void record(const std::string& column, Prediction& prediction) {
    std::vector<std::string>& names = prediction.names;
    const std::string key = settings_.predicted(column);
    if (names.empty()) return set_numbers(key, prediction.values);
    if (!contains(names, kUnknown)) names.emplace_back(kUnknown);
    std::ranges::replace(prediction.labels, -1,
                         static_cast<int32_t>(std::ranges::find(names, kUnknown) - names.begin()));
    set_clusters(analysis_, key, prediction.labels, Strings(names));
    drop_unused_categories(*analysis_.obs.find(key), analysis_.ranks);
    // The reference's, of which the query may lack some.
    analysis_.cluster_counts[key] = std::ssize(names) - 1;
    set_numbers(settings_.confidence(column), prediction.values);
  }

  // For each column, label and sample: the cells, and their mean confidence.
  void record_confidence() {
    constexpr double kUnit = 0x1p-24;
    const Groups samples = analysis_.samples(analysis_);
    std::vector<std::string> columns, labels, sample_names;
    std::vector<int64_t> cells;
    std::vector<double> means;
    for (const std::string& column : settings_.obs) {
      const Prediction& prediction = predictions_.at(column);
      std::vector<int64_t> sums(2 * prediction.names.size() * samples.count());
      for (size_t place = 0; place < prediction.labels.size(); ++place) {
        int64_t* sum = &sums[2 * (size_t{1} * prediction.labels[place] * samples.count() +
                                  samples.of_cell[kept_[place]])];
        ++sum[0], sum[1] += static_cast<int64_t>(prediction.values[place] / kUnit);
      }
      analysis_.ranks.all_reduce(sums, Communicator::Reduction::sum);
      for (size_t pair = 0; 2 * pair < sums.size(); ++pair) {
        if (sums[2 * pair] == 0) continue;
        const size_t sample = pair % samples.count();
        columns.push_back(settings_.predicted(column));
        labels.push_back(prediction.names[pair / samples.count()]);
        sample_names.push_back(sample < samples.names.size() ? samples.names[sample] : "");
        cells.push_back(sums[2 * pair]);
        means.push_back(static_cast<double>(sums[2 * pair + 1]) * kUnit /
                        static_cast<double>(cells.back()));
      }
    }
    if (cells.empty()) return;
    Table table;
    table.with("column", columns).with("label", labels).with("sample", sample_names);
    table.with("cells", cells).with("confidence", means).numbered();
    entry().set("confidence", {std::move(table)});
  }

  // Some of the reference's cells on its map, to draw the query over.
  void record_outline(const std::string& key, const Reference::Coordinates& map) {
    constexpr int64_t kMostPoints = 10'000;
    if (map.dims < 2) return;
    const int64_t all = task_.reference.cells(), points = std::min(all, kMostPoints);
    Array outline = Array::zeros(DType::f32, {points, 2});
    for (int64_t point = 0; point < points; ++point)
      std::copy_n(&map.values[point * all / points * map.dims], 2, &outline.as<float>()[2 * point]);
    entry().set("map", Element::text(key)).set("reference_map", {std::move(outline)});
  }

  // With the fits, so that the output is a model in its turn.
  void record_embeddings() {
    analysis_.cut_obsm();
    const model::Model& fitted = task_.reference.model();
    for (const Reference::Embedding& each : task_.reference.embeddings()) {
      analysis_.fits.projections[each.basis] = fitted.projections.at(each.basis);
      if (each.correction != nullptr) analysis_.fits.corrections[each.key] = *each.correction;
      // They describe the components that are replaced.
      if (each.key == "X_pca") analysis_.uns.erase("pca"), analysis_.varm.erase("PCs");
      analysis_.obsm.set(each.key, {std::move(embeddings_.at(each.key))});
    }
    analysis_.fits.gene_means = fitted.gene_means;
    for (const Reference::Map& map : task_.maps)
      analysis_.obsm.set(map.key, {std::move(embeddings_.at(map.key))});
    entry().set("gene_share", Element::scalar(task_.gene_share));
  }

  const Task& task_;
  const Settings& settings_;
  Analysis& analysis_;
  std::vector<int64_t> kept_;
  std::map<std::string, Array> embeddings_, uncorrected_;
  std::map<std::string, Prediction> predictions_;
  NewTypes new_types_;
  std::vector<std::string> by_centres_;
  QueryBatches batches_;
  std::vector<float> shifts_;  // of each batch, in the neighbours' basis
};

}  // namespace

void map_onto_reference(const Task& task, Projected projected, Analysis& analysis) {
  Mapper(task, std::move(projected), analysis).run();
}

}  // namespace scpipe::ingest
