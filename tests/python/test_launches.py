"""What schedulers, slow ranks and failing libraries do to a launch."""

import os
import signal
import tempfile

import pytest
from support.h5ad import assert_identical
from support.launch import NCCL_ON_ONE_GPU, ROOT
from support.layouts import PCA
from support.live_run import LiveRun


def test_an_interactive_slurm_shell_is_one_process(scpipe, counts_file):
    shell = {"SLURM_STEP_NUM_TASKS": 8, "SLURM_PROCID": 0, "SLURM_PTY_PORT": 4}
    assert "scpipe" in scpipe.command("--version", env=shell).stdout
    assert scpipe.run({"input": counts_file}, env=shell).read().n_obs == 800


@pytest.mark.parametrize("variable", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_slurms_memory_is_heeded(scpipe, counts_file, variable):
    job = {variable: 1, "SLURM_CPUS_ON_NODE": 2, "SLURM_JOB_ID": 1}
    scpipe.refuses({"input": counts_file, "stages": PCA}, "memory", env=job)


def test_a_rank_says_what_it_waits_for(scpipe, counts_file):
    stages = [*PCA, {"kmeans": {"n_clusters": 30, "n_init": 100_000}}]
    config = {"input": counts_file, "stages": stages}
    with LiveRun(scpipe, config, ranks=2, env={"SCPIPE_PATIENCE_SECONDS": 2}) as run:
        run.wait_for("pca ")
        os.kill(run.pids()[0], signal.SIGSTOP)
        run.wait_for("rank 1 has waited")


def test_no_blocks_spill_to_a_scratch_that_is_memory(scpipe):
    scpipe.command("simulate", "--cells", 12000, "--genes", 28000, "--compression", "gzip")
    config = {"input": "simulated.h5ad", "output": "none", "stages": PCA}

    def log_with(scratch):
        resources = {"host_memory": "200MB", "scratch": scratch, "threads": 1}
        return scpipe.run(config | {"resources": resources}).log

    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        log = log_with(in_memory)
    assert "read again" in log and "in scratch" not in log
    with tempfile.TemporaryDirectory(dir=ROOT) as on_disk:
        assert "in scratch" in log_with(on_disk)


def test_nccl_can_not_be_had_on_cpus(scpipe, counts_file):
    config = {"input": counts_file, "resources": {"reductions": "nccl"}}
    scpipe.refuses(config, "resources.reductions is nccl")


def test_all_ranks_fall_back_when_nccl_fails_on_one(scpipe, counts_file, cuda):
    def run(wrapper, status=0, **resources):
        config = {"input": counts_file, "stages": PCA, "resources": resources}
        return scpipe.run(config, backend=cuda, ranks=2, wrapper=wrapper, status=status)

    through_nccl = run(NCCL_ON_ONE_GPU, reductions="nccl")
    assert "NCCL" in through_nccl.log and not through_nccl.warnings
    assert "NCCL" not in run(NCCL_ON_ONE_GPU, reductions="mpi").log
    for rank in "01":
        fault = f'[ $OMPI_COMM_WORLD_RANK = {rank} ] && export NCCL_SOCKET_IFNAME=none0; exec "$@"'
        broken = [*NCCL_ON_ONE_GPU, "sh", "-c", fault, "sh"]
        result = run(broken)
        assert "reducing through MPI" in result.warnings
        assert_identical(result.output, through_nccl.output)
    assert "NCCL" in run(broken, status=None, reductions="nccl").log
