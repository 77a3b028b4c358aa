#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "kernels/bound_view.hpp"
#include "pipeline/store/block_cache.hpp"

namespace scpipe {

// One block during a pass.
class Visit {
 public:
  // The two blocks are one unless the counts are a layer of the input.
  Visit(size_t index, const BlockInfo& info, const Block& block, const Block& counts, Lane& lane)
      : index_(index), info_(info), block_(block), counts_(counts), lane_(lane) {}

  size_t index() const { return index_; }
  // Among this rank's.
  Range cells() const { return info_.cells; }
  Lane& lane() const { return lane_; }
  // The block through a view. Valid until the next call.
  Rows rows(const BoundView& view) {
    return view.over(view.view().is_of_counts() ? counts_ : block_, info_.cells.begin, row_of_);
  }
  // The cell, among this rank's, in a slot of the last rows().
  int64_t cell(size_t slot) const { return info_.cells.begin + row_of_[slot]; }

 private:
  size_t index_;
  const BlockInfo& info_;
  const Block& block_;
  const Block& counts_;
  Lane& lane_;
  std::vector<uint32_t> row_of_;
};

struct Pass {
  // The cells and genes that the visits may look at; other counts may be absent from the blocks.
  // No later pass may need a cell that this one doesn't. Without genes, no counts are loaded.
  std::shared_ptr<const Mask> cells;
  std::shared_ptr<const GeneSet> genes;
  // Whether blocks are worth keeping for another pass. Never set for one in the background.
  bool keep_blocks = true;
  int most_threads = std::numeric_limits<int>::max();
  // Whether any of its views stems from View::counts(), and whether any doesn't.
  bool reads_counts = true, reads_matrix = true;

  // For visits that read just this view.
  static Pass of(const View& view) {
    return {.cells = view.cells(),
            .genes = view.genes(),
            .reads_counts = view.is_of_counts(),
            .reads_matrix = !view.is_of_counts()};
  }
};

// What the values that were read look like, over all ranks.
struct InputTraits : ValueTraits {
  bool needs_double = false;
};

// This rank's blocks. Stages only say "for each block"; a block lives on the GPU, in host memory or
// in scratch, as there is room, or is read again. Once a pass needs few of the genes, narrowed
// copies are kept in preference to the whole blocks.
class BlockStore {
 public:
  // Holds memory against the budget while it lives.
  using Reservation = std::shared_ptr<const void>;

  // With `counts_in_layer`, views of the counts read layers/counts and not the input's matrix.
  BlockStore(const Input& input, Backend& backend, const MemoryBudget& budget,
             const std::filesystem::path& scratch, bool counts_in_layer = false);

  const std::vector<BlockInfo>& blocks() const { return input_.my_blocks(); }
  Workers& workers() { return workers_; }
  // The most that reserve() could give without retiring workers.
  Memory capacity() const { return capacity_; }
  // How many times capacity() holds this. On CPUs, `device` counts as host memory.
  int64_t how_many_fit(Memory each) const;

  // Visits run side by side, in any order. One pass in the background may run beside another.
  // Returns the share of the workers' time that went into loading.
  double for_each_block(const Pass& pass, const std::function<void(Visit&)>& visit);
  int passes() const { return passes_; }

  // Makes room by dropping cached blocks, and then workers. If that can't be enough, a UserError
  // names `purpose` and the setting to raise.
  Reservation reserve(Memory amount, const std::string& purpose);

  // Collective, after a pass.
  InputTraits traits(Communicator& ranks, bool of_counts = false);
  // Collective: where the blocks that the last pass used now live, for the log.
  std::string whereabouts(Communicator& ranks);

 private:
  struct Layer {
    std::shared_ptr<const GeneSet> genes;  // null for all
    std::vector<BlockCache::Handle> blocks;
  };
  struct Loading;

  Memory placed(Memory amount) const;
  void claim(Memory amount);
  // Drops blocks of that tier, whole ones first, until `bytes` are free. False if there were none.
  bool evict(Tier tier, int64_t bytes);
  Loading plan_loading(const Pass& pass);
  std::vector<Range> tasks(const Loading& loading);
  Block load(size_t index, const Loading& loading, Worker& worker, BlockCache::Handle& holder);
  Block read(size_t index, const Loading& loading, Worker& worker);
  Block read_counts_layer(size_t index, const Pass& pass, Worker& worker);
  void note(const Block& block, const Worker& worker, InputTraits& traits);
  BlockCache::Handle find(const Layer* layer, size_t index);
  void set(Layer& layer, size_t index, BlockCache::Handle block);

  const Input& input_;
  Backend& backend_;
  Workers workers_;
  BlockCache cache_;
  Memory capacity_, each_worker_;
  int64_t whole_device_;
  bool counts_in_layer_;
  std::atomic<int> passes_ = 0;

  std::mutex mutex_;  // for all below
  Layer whole_;
  std::shared_ptr<Layer> narrow_;
  bool last_pass_was_narrow_ = false;
  InputTraits traits_, counts_traits_;
};

}  // namespace scpipe
