#pragma once

#include "kernels/backend/team.hpp"
#include "kernels/neighbors/tiles.hpp"

// From each cell's nearest others to UMAP's symmetric graph (McInnes, Healy and Melville 2018).
namespace scpipe::neighbors {

// For each finished query, whose keys are sorted: writes the k - 1 others in its cell's row. Their
// distances are taken again in doubles and rounded once, since UMAP's weights magnify the last bit.
struct RecordNeighbors {
  Queries queries;
  int32_t dims;
  uint32_t first_cell;
  bool is_cosine;  // between unit vectors, that distance is half the squared one
  int32_t* targets;
  float* distances;

  SCPIPE_SHARED float distance(const float* row, const float* other) const {
    const auto square = [=](int32_t dim) {
      const double difference = static_cast<double>(row[dim]) - other[dim];
      return difference * difference;
    };
    double sums[4] = {};  // device code can't index a std::array
    int32_t dim = 0;
    for (; dim + 4 <= dims; dim += 4) {
      for (int32_t i = 0; i < 4; ++i) sums[i] += square(dim + i);
    }
    for (; dim < dims; ++dim) sums[0] += square(dim);
    const double sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return static_cast<float>(is_cosine ? sum / 2 : ::sqrt(sum));
  }

  SCPIPE_SHARED void operator()(size_t query) const {
    const uint32_t cell = queries.positions[query];
    const uint64_t* key = queries.best(query);
    const size_t others = queries.k - 1;
    const size_t first = (cell - first_cell) * others;
    for (size_t end = first; end < first + others; ++end, ++key) {
      if (position_of(*key) == cell) ++key;  // among its own copies, it need not come first
      const float found =
          distance(queries.row(query, dims), queries.rows + size_t{position_of(*key)} * dims);
      size_t place = end;
      for (; place > first && distances[place - 1] > found; --place) {
        targets[place] = targets[place - 1];
        distances[place] = distances[place - 1];
      }
      targets[place] = static_cast<int32_t>(position_of(*key));
      distances[place] = found;
    }
  }
};

// For each cell: turns its ascending distances d into weights exp(-(d - rho) / sigma) in place. rho
// is the least that isn't zero, and sigma is such that the weights sum to `total`.
struct WeighEdges {
  float* values;
  int32_t others;
  double total;

  SCPIPE_SHARED static float weight(float beyond_rho, float sigma) {
    return beyond_rho > 0 ? ::expf(-beyond_rho / sigma) : 1;
  }

  // By bisection, with umap-learn's start and tolerance, so that it ends at the same step.
  SCPIPE_SHARED float sigma_for(const float* distances, float rho) const {
    float low = 0;
    float high = INFINITY;
    float sigma = 1;
    for (int step = 0; step < 64; ++step) {
      double excess = -total;
      for (int32_t i = 0; i < others; ++i) excess += weight(distances[i] - rho, sigma);
      if (::fabs(excess) < 1e-5) break;
      (excess > 0 ? high : low) = sigma;
      sigma = high == INFINITY ? 2 * sigma : (low + high) / 2;
    }
    return sigma;
  }

  SCPIPE_SHARED void operator()(size_t cell) const {
    float* row = values + cell * others;
    float rho = 0;
    double sum = 0;
    for (int32_t i = 0; i < others; ++i) {
      if (rho == 0) rho = row[i];
      sum += row[i];
    }
    const auto least_sigma = static_cast<float>(1e-3 * sum / (others + 1));
    const float sigma = ::fmaxf(sigma_for(row, rho), least_sigma);
    for (int32_t i = 0; i < others; ++i) row[i] = weight(row[i] - rho, sigma);
  }
};

// An entry of a row orders by its column.
SCPIPE_SHARED uint64_t entry_of(uint64_t column, float weight) {
  return column << 32 | same_bits<uint32_t>(weight);
}

SCPIPE_SHARED float weight_of(uint64_t entry) {
  return same_bits<float>(static_cast<uint32_t>(entry));
}

// For each edge of all cells: takes the next place in the row of either end, if that is one of
// `rows` from `first_row` on, and stands there unless `entries` is null.
struct PlaceEdges {
  const int32_t* targets;
  const float* weights;
  int32_t others;
  int64_t first_row, rows;
  int64_t* next_places;
  uint64_t* entries;

  SCPIPE_SHARED void place(int64_t row, int64_t column, float weight) const {
    if (row < first_row || row >= first_row + rows) return;
    const int64_t at = atomic::add(next_places + (row - first_row), 1);
    if (entries != nullptr) entries[at] = entry_of(column, weight);
  }

  SCPIPE_SHARED void operator()(size_t edge) const {
    if (weights[edge] == 0) return;
    const auto source = static_cast<int64_t>(edge / others);
    place(source, targets[edge], weights[edge]);
    place(targets[edge], source, weights[edge]);
  }
};

// A longer row is too much for one thread to sort. The first copies of a repeated cell have such.
constexpr int64_t kMostEntriesForAThread = 2048;

// For each row: lists where it begins and ends, if it is that long.
struct ListHubs {
  const int64_t* ends;
  int64_t* count;
  int64_t* bounds;

  SCPIPE_SHARED void operator()(size_t row) const {
    const int64_t begin = row == 0 ? 0 : ends[row - 1];
    if (ends[row] - begin <= kMostEntriesForAThread) return;
    const int64_t place = atomic::add(count, 2);
    bounds[place] = begin;
    bounds[place + 1] = ends[row];
  }
};

SCPIPE_SHARED void shell_sort(uint64_t* entries, int64_t size) {
  int64_t gap = 1;
  while (gap < size / 9) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (int64_t next = gap; next < size; ++next) {
      const uint64_t entry = entries[next];
      int64_t place = next;
      for (; place >= gap && entries[place - gap] > entry; place -= gap) {
        entries[place] = entries[place - gap];
      }
      entries[place] = entry;
    }
  }
}

// For each row: sorts it unless it is a hub's, which undoes the chance in PlaceEdges, and joins the
// two directions of an edge as a + b - ab.
struct UniteEdges {
  const int64_t* ends;
  uint64_t* entries;
  int64_t* lengths;

  SCPIPE_SHARED void operator()(size_t row) const {
    const int64_t begin = row == 0 ? 0 : ends[row - 1];
    const int64_t size = ends[row] - begin;
    uint64_t* own = entries + begin;
    if (size <= kMostEntriesForAThread) shell_sort(own, size);
    int64_t length = 0;
    for (int64_t i = 0; i < size; ++i) {
      uint64_t entry = own[i];
      if (i + 1 < size && own[i + 1] >> 32 == entry >> 32) {
        const double a = weight_of(entry);
        const double b = weight_of(own[++i]);
        entry = entry_of(entry >> 32, static_cast<float>(a + b - a * b));
      }
      own[length++] = entry;
    }
    lengths[row] = length;
  }
};

// A team for each row: copies what UniteEdges left of it into a CSR matrix.
struct PackRows {
  const int64_t* ends;
  const uint64_t* entries;
  const int64_t* offsets;
  int32_t* columns;
  float* weights;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t row = team::task(index);
    const uint64_t* own = entries + (row == 0 ? 0 : ends[row - 1]);
    for (int64_t i = offsets[row] + team::member(index); i < offsets[row + 1]; i += team::kSize) {
      columns[i] = static_cast<int32_t>(own[i - offsets[row]] >> 32);
      weights[i] = weight_of(own[i - offsets[row]]);
    }
  }
};

}  // namespace scpipe::neighbors
