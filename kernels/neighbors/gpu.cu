#include "kernels/backend/cuda/grid.cuh"
#include "kernels/neighbors/doublets.hpp"
#include "kernels/neighbors/fuzzy_graph.hpp"
#include "kernels/neighbors/tiles.cuh"

namespace scpipe {

void neighbors::SearchTiles::on_gpu(Lane& lane) const {
  if (count == 0) return;
  const cuda::Stream& stream = cuda::stream_of(lane);
  cuda::search_tiles<<<static_cast<unsigned>(count), cuda::kTileThreads, 0, stream>>>(*this);
  stream.wait();
}

SCPIPE_GPU_KERNEL(neighbors::FillPanels);
SCPIPE_GPU_KERNEL(neighbors::StartQueries);
SCPIPE_GPU_KERNEL(neighbors::SortBest);
SCPIPE_GPU_KERNEL(neighbors::QueueAtList);
SCPIPE_GPU_KERNEL(neighbors::RestartUnfilled);
SCPIPE_GPU_KERNEL(neighbors::RecordNeighbors);
SCPIPE_GPU_KERNEL(neighbors::WeighEdges);
SCPIPE_GPU_KERNEL(neighbors::PlaceEdges);
SCPIPE_GPU_KERNEL(neighbors::UniteEdges);
SCPIPE_GPU_KERNEL(neighbors::PackRows);
SCPIPE_GPU_KERNEL(neighbors::CountSimulated);

}  // namespace scpipe
