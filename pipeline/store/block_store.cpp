#include "pipeline/store/block_store.hpp"

#include <malloc.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "pipeline/machine/resources.hpp"

namespace scpipe {
namespace {

// A pass that needs at most one gene in this many works on narrowed blocks.
constexpr size_t kNarrowingRatio = 4;
constexpr int64_t kLargerThanGaps = 100'000'000;

}  // namespace

struct BlockStore::Loading {
  const Pass& pass;
  int source;
  Kept& kept;
  std::shared_ptr<Layer> narrow;       // if it serves this pass
  std::optional<BoundView> narrowing;  // if missing narrow blocks are to be made
  bool whole_blocks_all_fit = false;
};

BlockStore::BlockStore(const Input& input, Backend& backend, const MemoryBudget& budget,
                       const std::filesystem::path& scratch, SourceSet checked)
    : input_(input),
      backend_(backend),
      workers_(backend, budget.workers),
      cache_(backend, budget.store, budget.scratch_is_memory ? std::filesystem::path() : scratch),
      capacity_(budget.store),
      each_worker_(budget.each_worker),
      whole_(budget.whole),
      checked_(checked),
      kept_(input.sources().all.size()) {
  for (Kept& kept : kept_) {
    kept.whole.blocks.resize(blocks().size());
    kept.reads.resize(blocks().size());
  }
  int64_t entries = 0;
  for (const BlockInfo& block : blocks()) entries += block.entries;
  squeezes_ = backend.has_device() && entries * 2 * int64_t{sizeof(uint16_t)} > budget.store.device;
  context_.host_meter.watch([this](int64_t coming) { return make_host_room(coming); });
  context_.device_meter.watch([this](int64_t coming) {
    const auto room = [&] { return whole_.device - backend_.device_bytes() - coming; };
    evict(Tier::device, -room());
    return room();
  });
}

BlockStore::~BlockStore() {
  context_.host_meter.watch({});
  context_.device_meter.watch({});
}

int64_t BlockStore::make_host_room(int64_t coming) {
  // For what other threads have been given and not yet touched, and for small allocations.
  const int64_t limit = whole_.host - whole_.host / 32;
  const auto room = [&] { return limit - resident_bytes() - coming; };
  if (const int64_t left = room(); left >= 0) return left;
  if (evict(Tier::host, -room())) malloc_trim(0);
  return room();
}

BlockCache::Handle BlockStore::find(const Layer* layer, size_t index) {
  const std::lock_guard lock(mutex_);
  return layer == nullptr ? nullptr : layer->blocks[index];
}

void BlockStore::set(Layer& layer, size_t index, BlockCache::Handle block) {
  const std::lock_guard lock(mutex_);
  layer.blocks[index].swap(block);  // the old one is freed after the lock
}

BlockStore::Loading BlockStore::plan_loading(const Pass& pass, int source) {
  Kept& kept = kept_[source];
  Loading loading{pass, source, kept};
  const std::lock_guard lock(mutex_);
  const bool few_genes =
      pass.genes->gene_of.size() * kNarrowingRatio <= pass.genes->column_of.size();
  if (kept.narrow && kept.narrow->genes->contains(*pass.genes)) {
    loading.narrow = kept.narrow;
  } else if (few_genes && pass.keep_blocks) {
    kept.narrow = std::make_shared<Layer>(Layer{pass.genes, {blocks().size(), nullptr}});
    loading.narrow = kept.narrow;
  }
  if (!pass.keep_blocks) return loading;
  last_source_ = source;
  last_pass_was_narrow_ = loading.narrow != nullptr;
  if (loading.narrow) {
    loading.narrowing.emplace(View().with_cells(pass.cells).with_genes(kept.narrow->genes),
                              backend_);
  }
  loading.whole_blocks_all_fit = std::ranges::all_of(kept.whole.blocks, [&](const auto& block) {
    return block && block->tier == cache_.top_tier();
  });
  return loading;
}

// A block that must be decoded right after the one before goes to the same worker.
std::vector<Range> BlockStore::tasks(const Pass& pass, const std::vector<Loading>& loadings) {
  std::vector<Range> ranges;
  for (size_t index = 0; index < blocks().size(); ++index) {
    const bool chained =
        blocks()[index].follows_previous &&
        std::ranges::any_of(loadings, [&](const Loading& loading) {
          return !find(loading.narrow.get(), index) && !find(&loading.kept.whole, index);
        });
    if (!chained) ranges.push_back({static_cast<int64_t>(index), 0});
    ranges.back().end = static_cast<int64_t>(index) + 1;
  }
  if (pass.spreads_out) {
    const size_t stride = divide_up<size_t>(ranges.size(), workers_.count());
    std::vector<Range> spread;
    for (size_t first = 0; first < stride; ++first) {
      for (size_t task = first; task < ranges.size(); task += stride)
        spread.push_back(ranges[task]);
    }
    return spread;
  }
  // Those in memory first: narrowing them makes room for the others.
  if (!loadings.empty() && loadings.front().narrowing) {
    std::stable_partition(ranges.begin(), ranges.end(), [&](Range range) {
      return find(&loadings.front().kept.whole, range.begin) != nullptr;
    });
  }
  return ranges;
}

Block BlockStore::read(size_t index, const Loading& loading, Worker& worker) {
  if (std::exchange(worker.reader_source, loading.source) != loading.source || !worker.reader) {
    worker.reader = input_.block_reader(loading.source, checked_[loading.source]);
  }
  const Range cells = blocks()[index].cells;
  const auto wanted = std::span(*loading.pass.cells).subspan(cells.begin, cells.size());
  const Block block = worker.reader->read(index, wanted, worker.builder);
  const std::lock_guard lock(mutex_);
  loading.kept.needs_double |= block.value_type == DType::f64;
  loading.kept.reads[index] = loading.kept.reads[index] == 0 ? 1 : 2;
  return block;
}

// A block that had to be read again takes the place of one that this pass is done with, and that
// was read only once. The next pass then reads as much, but no block for the third time.
BlockCache::Handle BlockStore::keep_whole(size_t index, const Loading& loading, const Block& block,
                                          bool squeezes, Worker& worker) {
  const std::optional<Squeezed> squeezed =
      squeezes ? std::optional(squeeze(block, Grid(backend_, *worker.lane), worker.narrowed))
               : std::nullopt;
  const auto give_way = [&] {
    const std::lock_guard lock(mutex_);
    for (size_t other = loading.kept.reads[index] == 2 ? index : 0; other-- > 0;) {
      BlockCache::Handle& cached = loading.kept.whole.blocks[other];
      if (!cached || cached->tier == Tier::scratch || loading.kept.reads[other] > 1 ||
          other + workers_.count() > index)
        continue;
      cached.reset();
      return true;
    }
    return false;
  };
  const bool may_spill = blocks()[index].slow_to_decode;
  BlockCache::Handle kept = cache_.keep(block, squeezed, worker, may_spill);
  for (int tries = 0; !kept && tries < 2 && give_way(); ++tries) {
    kept = cache_.keep(block, squeezed, worker, may_spill);
  }
  set(loading.kept.whole, index, kept);
  return kept;
}

// `holder` keeps a cached block alive while it is visited, whatever is evicted meanwhile.
Block BlockStore::load(size_t index, const Loading& loading, Worker& worker,
                       BlockCache::Handle& holder) {
  holder = find(loading.narrow.get(), index);
  if (holder) return cache_.load(*holder, worker);

  Block whole;
  holder = find(&loading.kept.whole, index);
  if (holder) {
    whole = cache_.load(*holder, worker);
  } else {
    whole = read(index, loading, worker);
    const bool keeps = loading.pass.keep_blocks && !loading.narrowing;
    const bool squeezes = keeps && squeezes_ && can_squeeze(whole);
    if (squeezes) whole = cache_.stage(whole, worker);
    if (keeps) holder = keep_whole(index, loading, whole, squeezes, worker);
    const bool in_place = holder && holder->tier == cache_.top_tier();
    if (!squeezes) whole = in_place ? holder->block : cache_.stage(whole, worker);
  }
  if (!loading.narrowing) return whole;

  std::vector<uint32_t> row_of;
  const Rows rows = loading.narrowing->over(whole, blocks()[index].cells.begin, row_of);
  const Block narrow = worker.lane->narrow(rows, worker.narrowed);
  const Memory room = cache_.room();
  const bool crowded = (backend_.has_device() ? room.device : room.host) <
                       static_cast<int64_t>(narrow.packed_bytes());
  if (holder && holder->tier != Tier::scratch && (crowded || !loading.whole_blocks_all_fit)) {
    set(loading.kept.whole, index, nullptr);
  }
  holder.reset();
  set(*loading.narrow, index, cache_.keep(narrow, std::nullopt, worker, true));
  return narrow;
}

double BlockStore::for_each_block(const Pass& pass, const std::function<void(Visit&)>& visit) {
  if (pass.genes) ++passes_;
  std::vector<Loading> loadings;
  for (int source = 0; pass.genes && source < Sources::kMost; ++source) {
    if (pass.sources[source]) loadings.push_back(plan_loading(pass, source));
  }
  const std::vector<Range> ranges = tasks(pass, loadings);
  std::atomic<double> loading_seconds = 0;
  std::atomic<double> all_seconds = 0;
  workers_.run(ranges.size(), pass.most_threads, [&](size_t task, Worker& worker) {
    for (int64_t index = ranges[task].begin; index < ranges[task].end; ++index) {
      const Stopwatch stopwatch;
      const BlockInfo& info = blocks()[index];
      if (pass.only &&
          count_kept(std::span(*pass.only).subspan(info.cells.begin, info.cells.size())) == 0)
        continue;
      std::array<BlockCache::Handle, Sources::kMost> holders;
      Visit::Blocks loaded;
      loaded.fill({.rows = static_cast<uint32_t>(info.cells.size())});
      Worker* loader = &worker;
      for (const Loading& loading : loadings) {
        if (&loading != &loadings.front()) {
          if (!loader->helper) loader->helper = std::make_unique<Worker>(backend_);
          loader = loader->helper.get();
        }
        loaded.at(loading.source) = load(index, loading, *loader, holders.at(loading.source));
      }
      loading_seconds += stopwatch.seconds();
      Visit one(index, info, loaded, *worker.lane);
      visit(one);
      all_seconds += stopwatch.seconds();
    }
  });
  return all_seconds > 0 ? loading_seconds / all_seconds : 0;
}

bool BlockStore::evict(Tier tier, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  int64_t freed = 0;
  std::vector<Layer*> layers;
  for (Kept& kept : kept_) {
    layers.insert(layers.begin(), &kept.whole);
    layers.push_back(kept.narrow.get());
  }
  for (Layer* layer : layers) {
    for (size_t index = layer == nullptr ? 0 : blocks().size(); index-- > 0 && freed < bytes;) {
      BlockCache::Handle& block = layer->blocks[index];
      if (!block || block->tier != tier) continue;
      freed += static_cast<int64_t>(block->memory.size());
      block.reset();
    }
  }
  return freed > 0;
}

Memory BlockStore::placed(Memory amount) const {
  return backend_.has_device() ? amount : Memory{amount.host + amount.device, 0};
}

int64_t BlockStore::how_many_fit(Memory each) const {
  each = placed(each);
  const auto fit = [](int64_t room, int64_t one) { return one > 0 ? room / one : INT64_MAX; };
  return std::min(fit(capacity_.host, each.host), fit(capacity_.device, each.device));
}

BlockStore::Reservation BlockStore::reserve(Memory amount, const std::string& purpose) {
  amount = placed(amount);
  while (workers_.count() > 1 &&
         (amount.host > capacity_.host || amount.device > capacity_.device)) {
    workers_.retire_one();
    claim(each_worker_ * -1);
  }
  const auto check = [&](int64_t wanted, int64_t capacity, const char* setting) {
    if (wanted <= capacity) return;
    throw UserError("{} needs {} of memory, and resources.{} leaves {}; raise it by at least {}",
                    purpose, as_size(static_cast<double>(wanted)), setting,
                    as_size(static_cast<double>(capacity)),
                    as_size(static_cast<double>(wanted - capacity) + 8e6));
  };
  check(amount.host, capacity_.host, "host_memory");
  check(amount.device, capacity_.device, "gpu_memory");
  claim(amount);
  evict(Tier::host, -cache_.room().host);
  evict(Tier::device, -cache_.room().device);
  // The gaps that dropped blocks leave among the others are of no use to one large allocation.
  const int64_t beside = whole_.device - amount.device;
  while (amount.device > kLargerThanGaps && backend_.device_footprint(beside) > beside &&
         evict(Tier::device, amount.device / 4)) {
  }
  return {this, [this, amount](const void*) { claim(amount * -1); }};
}

void BlockStore::claim(Memory amount) {
  capacity_ = capacity_ - amount;
  cache_.claim(amount);
}

bool BlockStore::needs_double(int source, Communicator& ranks) {
  std::unique_lock lock(mutex_);
  const bool here = kept_[source].needs_double;
  lock.unlock();
  return ranks.max(here ? 1 : 0) != 0;
}

std::string BlockStore::whereabouts(Communicator& ranks) {
  constexpr std::array kPlaces{"on the GPU", "in host memory", "in scratch", "read again"};
  std::array<int64_t, 2 * kPlaces.size()> counts_and_bytes{};
  std::unique_lock lock(mutex_);
  const bool narrow = last_pass_was_narrow_;
  const Kept& kept = kept_[last_source_];
  for (const BlockCache::Handle& block : (narrow ? *kept.narrow : kept.whole).blocks) {
    const size_t place = block ? static_cast<size_t>(block->tier) : kPlaces.size() - 1;
    ++counts_and_bytes.at(2 * place);
    if (block) counts_and_bytes.at(2 * place + 1) += static_cast<int64_t>(block->bytes());
  }
  lock.unlock();
  ranks.all_reduce(counts_and_bytes, Communicator::Reduction::sum);

  std::string text = narrow ? "narrowed blocks:" : "blocks:";
  for (size_t place = 0; place < kPlaces.size(); ++place) {
    const int64_t count = counts_and_bytes.at(2 * place);
    const auto bytes = static_cast<double>(counts_and_bytes.at(2 * place + 1));
    if (count == 0) continue;
    text += fmt::format("{} {} {}", text.back() == ':' ? "" : ",", with_commas(count),
                        kPlaces.at(place));
    if (bytes > 0) text += fmt::format(" ({})", as_size(bytes));
  }
  return text;
}

}  // namespace scpipe
