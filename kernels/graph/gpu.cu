#include "kernels/backend/cuda/grid.cuh"
#include "kernels/graph/coarsening.hpp"
#include "kernels/graph/grouping.hpp"
#include "kernels/graph/layout.hpp"
#include "kernels/graph/local_moves.hpp"
#include "kernels/graph/refinement.hpp"
#include "kernels/graph/symmetrise.hpp"

namespace scpipe {

static_assert(cuda::kGridThreads == team::kTeamsInABlock * team::kSizeOnGpu);

SCPIPE_GPU_KERNEL(graph::SurveyWeights);
SCPIPE_GPU_KERNEL(graph::CheckSymmetry);
SCPIPE_GPU_KERNEL(graph::DoubleWeights);
SCPIPE_GPU_KERNEL(graph::ListEdges);
SCPIPE_GPU_KERNEL(graph::MeasureRows);
SCPIPE_GPU_KERNEL(graph::FillRows);

SCPIPE_GPU_KERNEL(graph::CountUp);
SCPIPE_GPU_KERNEL(graph::MarkUsed);
SCPIPE_GPU_KERNEL(graph::Relabel<int32_t>);
SCPIPE_GPU_KERNEL(graph::Relabel<int64_t>);
SCPIPE_GPU_KERNEL(graph::LiftLabels);
SCPIPE_GPU_KERNEL(graph::AddByLabel);
SCPIPE_GPU_KERNEL(graph::Climb);
SCPIPE_GPU_KERNEL(graph::HookTrees);
SCPIPE_GPU_KERNEL(graph::AddUpGroups);
SCPIPE_GPU_KERNEL(graph::SizeTables);
SCPIPE_GPU_KERNEL(graph::ListMembers);
SCPIPE_GPU_KERNEL(graph::PourEdges);
SCPIPE_GPU_KERNEL(graph::CountLabels);
SCPIPE_GPU_KERNEL(graph::PackTables);

SCPIPE_GPU_KERNEL(graph::ListMarked);
SCPIPE_GPU_KERNEL(graph::ProposeMove);
SCPIPE_GPU_KERNEL(graph::JudgeMove);
SCPIPE_GPU_KERNEL(graph::MakeMove);
SCPIPE_GPU_KERNEL(graph::StartAlone);
SCPIPE_GPU_KERNEL(graph::ProposeMerge);
SCPIPE_GPU_KERNEL(graph::JudgeMerge);
SCPIPE_GPU_KERNEL(graph::MakeMerge);

SCPIPE_GPU_KERNEL(graph::ChoosePartner);
SCPIPE_GPU_KERNEL(graph::RootPairs);
SCPIPE_GPU_KERNEL(graph::FindHeaviest);
SCPIPE_GPU_KERNEL(graph::AssignSprings);

void graph::LayoutRound::on_gpu(Lane& lane) const {
  if (dims == 2) return run_on_gpu(lane, cells, FollowSprings<2>{*this});
  if (dims == 3) return run_on_gpu(lane, cells, FollowSprings<3>{*this});
  run_on_gpu(lane, cells, FollowSprings<0>{*this});
}

}  // namespace scpipe
