#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "core/context.hpp"
#include "kernels/backend/bound_view.hpp"
#include "pipeline/store/block_cache.hpp"

namespace scpipe {

// One block during a pass.
class Visit {
 public:
  using Blocks = std::array<Block, Sources::kMost>;  // by source

  Visit(size_t index, const BlockInfo& info, const Blocks& blocks, Lane& lane)
      : index_(index), info_(info), blocks_(blocks), lane_(lane) {}

  size_t index() const { return index_; }
  // Among this rank's.
  Range cells() const { return info_.cells; }
  Lane& lane() const { return lane_; }
  // The block through a view. Valid until the next call.
  Rows rows(const BoundView& view) {
    return view.over(blocks_.at(view.view().source()), info_.cells.begin, row_of_);
  }
  // The cell, among this rank's, in a slot of the last rows().
  int64_t cell(size_t slot) const { return info_.cells.begin + row_of_[slot]; }

 private:
  size_t index_;
  const BlockInfo& info_;
  const Blocks& blocks_;
  Lane& lane_;
  std::vector<uint32_t> row_of_;
};

using SourceSet = std::bitset<Sources::kMost>;

struct Pass {
  // The cells and genes that the visits may look at; other counts may be absent from the blocks.
  // No later pass may need a cell that this one doesn't. Without genes, no counts are loaded.
  std::shared_ptr<const Mask> cells;
  std::shared_ptr<const GeneSet> genes;
  // Whether blocks are worth keeping for another pass. Never set for one in the background.
  bool keep_blocks = true;
  int most_threads = std::numeric_limits<int>::max();
  SourceSet sources;  // that its views read
  // If given, blocks without any of these cells are passed over.
  std::shared_ptr<const Mask> only;
  // Threads work on blocks far apart, and so write to different files, each of which has a lock.
  bool spreads_out = false;

  // For visits that read just this view.
  static Pass of(const View& view, std::shared_ptr<const Mask> only = nullptr) {
    return {.cells = view.cells(),
            .genes = view.genes(),
            .sources = SourceSet().set(view.source()),
            .only = std::move(only)};
  }
};

// This rank's blocks. Stages only say "for each block"; a block lives on the GPU, in host memory or
// in scratch, as there is room, or is read again. Once a pass needs few of the genes, narrowed
// copies are kept in preference to the whole blocks. Whatever takes more memory than was foreseen
// pushes blocks out, as the meters find it.
class BlockStore {
 public:
  // Holds memory against the budget while it lives.
  using Reservation = std::shared_ptr<const void>;

  // Stages rely on what the `checked` sources were judged to hold.
  BlockStore(const Input& input, Backend& backend, const MemoryBudget& budget,
             const std::filesystem::path& scratch, SourceSet checked);
  ~BlockStore();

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

  // Collective, after a pass. Whether float32 can't hold some value that was read.
  bool needs_double(int source, Communicator& ranks);
  // Collective: where the blocks that the last pass used now live, for the log.
  std::string whereabouts(Communicator& ranks);

 private:
  struct Layer {
    std::shared_ptr<const GeneSet> genes;  // null for all
    std::vector<BlockCache::Handle> blocks;
  };
  struct Kept {
    Layer whole;
    std::shared_ptr<Layer> narrow;
    std::vector<uint8_t> reads;  // how often each block has been read, up to 2
    bool needs_double = false;
  };
  struct Loading;

  Memory placed(Memory amount) const;
  void claim(Memory amount);
  int64_t make_host_room(int64_t coming);
  // Drops blocks of that tier, whole ones first, until `bytes` are free. False if there were none.
  bool evict(Tier tier, int64_t bytes);
  Loading plan_loading(const Pass& pass, int source);
  std::vector<Range> tasks(const Pass& pass, const std::vector<Loading>& loadings);
  BlockCache::Handle keep_whole(size_t index, const Loading& loading, const Block& block,
                                bool squeezes, Worker& worker);
  Block load(size_t index, const Loading& loading, Worker& worker, BlockCache::Handle& holder);
  Block read(size_t index, const Loading& loading, Worker& worker);
  BlockCache::Handle find(const Layer* layer, size_t index);
  void set(Layer& layer, size_t index, BlockCache::Handle block);

  Context& context_ = Context::current();
  const Input& input_;
  Backend& backend_;
  Workers workers_;
  BlockCache cache_;
  Memory capacity_, each_worker_;
  Memory whole_;
  SourceSet checked_;
  bool squeezes_ = false;
  std::atomic<int> passes_ = 0;

  // For all below. An allocation that is made under it may evict.
  std::recursive_mutex mutex_;
  std::vector<Kept> kept_;  // by source
  int last_source_ = 0;
  bool last_pass_was_narrow_ = false;
};

}  // namespace scpipe
