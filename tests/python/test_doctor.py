"""`scpipe doctor` on this machine. The unit tests judge machines that it isn't."""

import os
import re
import socket

import pytest
from support.launch import NCCL_ON_ONE_GPU

# What the launchers of other MPIs leave in a rank's environment.
MPICH = {"PMI_SIZE": 2, "PMI_RANK": 0, "MPI_LOCALNRANKS": 2}
SRUN = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 0}


@pytest.fixture
def open_mpi(scpipe):
    if "Open MPI" not in scpipe.command("--version").stdout:
        pytest.skip("this build doesn't use Open MPI")


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_this_machine_passes(scpipe, ranks):
    text = scpipe.command("doctor", ranks=ranks).stdout
    rows = re.findall(rf"^ +(\d+) +{re.escape(socket.gethostname())} +\d+ of \d+", text, re.M)
    assert rows == [str(rank) for rank in range(ranks)]
    assert text.count("Arrow") == 1 and "No problems" in text
    for test in ("all-reduce", "send and receive"):
        assert bool(re.search(rf"{test} of 8 MB: correct, [\d.]+ .B/s", text)) == (ranks > 1)


@pytest.mark.parametrize(
    ("ranks", "wrapper", "words"),
    [(1, [], "back end: cuda"), (2, NCCL_ON_ONE_GPU, "with NCCL reductions")],
    ids=["alone", "nccl"],
)
def test_the_gpus_are_listed_and_sum_correctly(scpipe, cuda, ranks, wrapper, words):
    text = scpipe.command("doctor", ranks=ranks, wrapper=wrapper).stdout
    assert len(re.findall(r"B free, driver for CUDA \d", text)) == ranks
    assert words in text and "all-reduce on the GPUs of 8 MB: correct" in text


def test_ranks_that_share_a_gpu_are_a_warning(scpipe, cuda):
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    text = scpipe.command("doctor", ranks=2, env={"CUDA_VISIBLE_DEVICES": first}).stdout
    assert "warning: ranks 0-1: 2 ranks share a GPU" in text
    assert "with MPI reductions" in text and "all-reduce on the GPUs of 8 MB: correct" in text


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_one_core_is_a_warning(scpipe):
    core = min(os.sched_getaffinity(0))
    text = scpipe.command("doctor", wrapper=["taskset", "-c", core]).stdout
    assert "warning: one core a rank" in text


def test_scratch_that_cannot_be_written_is_a_problem(scpipe, tmp_path):
    result = scpipe.command("doctor", env={"TMPDIR": tmp_path / "absent"}, status=1)
    assert re.search("PROBLEM: .*absent", result.stdout) and "1 problem" in result.log


@pytest.mark.usefixtures("open_mpi")
def test_a_launcher_of_another_mpi(scpipe):
    log = scpipe.command("doctor", env=MPICH, status=2).log
    assert re.search("another MPI.*MPICH.*uses Open MPI.*start it with .*mpirun", log)
    assert "another MPI" not in scpipe.command("doctor", env=MPICH | {"PMI_RANK": 1}, status=2).log
    assert "srun --mpi=pmix" in scpipe.command("doctor", env=SRUN, status=2).log
    alone = scpipe.command("doctor", env=MPICH | {"PMI_SIZE": 1}, status=1)
    assert "PROBLEM: the launcher belongs to another MPI" in alone.stdout


@pytest.mark.usefixtures("open_mpi")
def test_another_mpi_on_the_path(scpipe, tmp_path):
    (tmp_path / "mpirun").write_text("#!/bin/sh\necho 'HYDRA build details:'\n")
    (tmp_path / "mpirun").chmod(0o755)
    text = scpipe.command("doctor", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).stdout
    assert "warning: the mpirun on PATH belongs to another MPI (HYDRA" in text
