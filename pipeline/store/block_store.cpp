#include "pipeline/store/block_store.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"

namespace scpipe {
namespace {

// A pass that needs at most one gene in this many works on narrowed blocks.
constexpr size_t kNarrowingRatio = 4;
constexpr int64_t kLargerThanGaps = 100'000'000;

}  // namespace

struct BlockStore::Loading {
  const Pass& pass;
  std::shared_ptr<Layer> narrow;       // if it serves this pass
  std::optional<BoundView> narrowing;  // if missing narrow blocks are to be made
  bool whole_blocks_all_fit = false;
};

BlockStore::BlockStore(const Input& input, Backend& backend, const MemoryBudget& budget,
                       const std::filesystem::path& scratch, bool counts_in_layer)
    : input_(input),
      backend_(backend),
      workers_(backend, budget.workers),
      cache_(backend, budget.store, scratch),
      capacity_(budget.store),
      each_worker_(budget.each_worker),
      whole_device_(budget.whole_device),
      counts_in_layer_(counts_in_layer) {
  whole_.blocks.resize(blocks().size());
}

BlockCache::Handle BlockStore::find(const Layer* layer, size_t index) {
  const std::lock_guard lock(mutex_);
  return layer == nullptr ? nullptr : layer->blocks[index];
}

void BlockStore::set(Layer& layer, size_t index, BlockCache::Handle block) {
  const std::lock_guard lock(mutex_);
  layer.blocks[index].swap(block);  // the old one is freed after the lock
}

BlockStore::Loading BlockStore::plan_loading(const Pass& pass) {
  Loading loading{pass};
  if (!pass.genes) return loading;
  const std::lock_guard lock(mutex_);
  const bool few_genes =
      pass.genes->gene_of.size() * kNarrowingRatio <= pass.genes->column_of.size();
  if (narrow_ && narrow_->genes->contains(*pass.genes)) {
    loading.narrow = narrow_;
  } else if (few_genes && pass.keep_blocks) {
    narrow_ = std::make_shared<Layer>(Layer{pass.genes, {blocks().size(), nullptr}});
    loading.narrow = narrow_;
  }
  if (!pass.keep_blocks) return loading;
  last_pass_was_narrow_ = loading.narrow != nullptr;
  if (loading.narrow) {
    loading.narrowing.emplace(View().with_cells(pass.cells).with_genes(narrow_->genes), backend_);
  }
  loading.whole_blocks_all_fit =
      std::all_of(whole_.blocks.begin(), whole_.blocks.end(),
                  [&](const auto& block) { return block && block->tier == cache_.top_tier(); });
  return loading;
}

// A block that must be decoded right after the one before goes to the same worker.
std::vector<Range> BlockStore::tasks(const Loading& loading) {
  std::vector<Range> ranges;
  for (size_t index = 0; index < blocks().size(); ++index) {
    const bool chained = blocks()[index].follows_previous && loading.pass.genes &&
                         !find(loading.narrow.get(), index) && !find(&whole_, index);
    if (!chained) ranges.push_back({static_cast<int64_t>(index), 0});
    ranges.back().end = static_cast<int64_t>(index) + 1;
  }
  return ranges;
}

Block BlockStore::read(size_t index, const Loading& loading, Worker& worker) {
  if (!worker.reader) worker.reader = input_.block_reader();
  const Range cells = blocks()[index].cells;
  const auto wanted = std::span(*loading.pass.cells).subspan(cells.begin, cells.size());
  const Block block = worker.reader->read(index, wanted, worker.builder);
  note(block, worker, traits_);
  return block;
}

// Few passes want the counts beside another matrix, so they are read each time.
Block BlockStore::read_counts_layer(size_t index, const Pass& pass, Worker& worker) {
  if (!worker.for_counts) {
    worker.for_counts = std::make_unique<Worker>(backend_);
    worker.for_counts->reader = input_.layer_reader("layers/counts");
  }
  Worker& own = *worker.for_counts;
  const Range cells = blocks()[index].cells;
  const auto wanted = std::span(*pass.cells).subspan(cells.begin, cells.size());
  const Block block = own.reader->read(index, wanted, own.builder);
  note(block, own, counts_traits_);
  return cache_.stage(block, own);
}

void BlockStore::note(const Block& block, const Worker& worker, InputTraits& traits) {
  const ValueTraits& found = worker.builder.traits();
  const std::lock_guard lock(mutex_);
  traits.fractional |= found.fractional;
  traits.negative |= found.negative;
  traits.largest = std::max(traits.largest, found.largest);
  traits.needs_double |= block.value_type == DType::f64;
}

// `holder` keeps a cached block alive while it is visited, whatever is evicted meanwhile.
Block BlockStore::load(size_t index, const Loading& loading, Worker& worker,
                       BlockCache::Handle& holder) {
  holder = find(loading.narrow.get(), index);
  if (holder) return cache_.load(*holder, worker);

  Block whole;
  holder = find(&whole_, index);
  if (holder) {
    whole = cache_.load(*holder, worker);
  } else {
    const Block packed = read(index, loading, worker);
    if (loading.pass.keep_blocks && !loading.narrowing) {
      holder = cache_.keep(packed, worker, blocks()[index].slow_to_decode);
      set(whole_, index, holder);
    }
    const bool in_place = holder && holder->tier == cache_.top_tier();
    whole = in_place ? holder->block : cache_.stage(packed, worker);
  }
  if (!loading.narrowing) return whole;

  std::vector<uint32_t> row_of;
  const Rows rows = loading.narrowing->over(whole, blocks()[index].cells.begin, row_of);
  const Block narrow = worker.lane->narrow(rows, worker.narrowed);
  const Memory room = cache_.room();
  const bool crowded = (backend_.has_device() ? room.device : room.host) <
                       static_cast<int64_t>(narrow.packed_bytes());
  if (holder && holder->tier != Tier::scratch && (crowded || !loading.whole_blocks_all_fit)) {
    set(whole_, index, nullptr);
  }
  holder.reset();
  set(*loading.narrow, index, cache_.keep(narrow, worker, true));
  return narrow;
}

double BlockStore::for_each_block(const Pass& pass, const std::function<void(Visit&)>& visit) {
  if (pass.genes) ++passes_;
  const bool reads_layer = counts_in_layer_ && pass.genes && pass.reads_counts;
  Pass of_matrix = pass;
  if (counts_in_layer_ && !pass.reads_matrix) of_matrix.genes = nullptr;
  const Loading loading = plan_loading(of_matrix);
  const std::vector<Range> ranges = tasks(loading);
  std::atomic<double> loading_seconds = 0;
  std::atomic<double> all_seconds = 0;
  workers_.run(ranges.size(), pass.most_threads, [&](size_t task, Worker& worker) {
    for (int64_t index = ranges[task].begin; index < ranges[task].end; ++index) {
      const Stopwatch stopwatch;
      const BlockInfo& info = blocks()[index];
      BlockCache::Handle holder;
      const Block block = of_matrix.genes ? load(index, loading, worker, holder)
                                          : Block{.rows = static_cast<uint32_t>(info.cells.size())};
      const Block counts = reads_layer ? read_counts_layer(index, pass, worker) : block;
      loading_seconds += stopwatch.seconds();
      Visit one(index, info, block, counts, *worker.lane);
      visit(one);
      all_seconds += stopwatch.seconds();
    }
  });
  return all_seconds > 0 ? loading_seconds / all_seconds : 0;
}

bool BlockStore::evict(Tier tier, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  int64_t freed = 0;
  for (Layer* layer : {&whole_, narrow_.get()}) {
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
    claim({-each_worker_.host, -each_worker_.device});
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
  const int64_t beside = whole_device_ - amount.device;
  while (amount.device > kLargerThanGaps && backend_.device_footprint(beside) > beside &&
         evict(Tier::device, amount.device / 4)) {
  }
  return {this, [this, amount](const void*) { claim({-amount.host, -amount.device}); }};
}

void BlockStore::claim(Memory amount) {
  capacity_ = {capacity_.host - amount.host, capacity_.device - amount.device};
  cache_.claim(amount);
}

InputTraits BlockStore::traits(Communicator& ranks, bool of_counts) {
  std::unique_lock lock(mutex_);
  const InputTraits& seen = of_counts && counts_in_layer_ ? counts_traits_ : traits_;
  // Doubles that aren't negative order as their bits do.
  std::array<int64_t, 4> words{seen.fractional ? 1 : 0, seen.negative ? 1 : 0,
                               same_bits<int64_t>(seen.largest), seen.needs_double ? 1 : 0};
  lock.unlock();
  ranks.all_reduce(words, Communicator::Reduction::max);
  return {{words[0] != 0, words[1] != 0, same_bits<double>(words[2])}, words[3] != 0};
}

std::string BlockStore::whereabouts(Communicator& ranks) {
  constexpr std::array kPlaces{"on the GPU", "in host memory", "in scratch", "read again"};
  std::array<int64_t, 2 * kPlaces.size()> counts_and_bytes{};
  std::unique_lock lock(mutex_);
  const bool narrow = last_pass_was_narrow_;
  for (const BlockCache::Handle& block : (narrow ? *narrow_ : whole_).blocks) {
    const size_t place = block ? static_cast<size_t>(block->tier) : kPlaces.size() - 1;
    ++counts_and_bytes.at(2 * place);
    if (block)
      counts_and_bytes.at(2 * place + 1) += static_cast<int64_t>(block->block.packed_bytes());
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
