"""Fixtures of the whole-run tests. $SCPIPE names the program, and $MPIRUN the launcher."""

import subprocess
import sys

import pytest

pytest.register_assert_rewrite("support")

from support.counts import make_counts  # noqa: E402
from support.launch import ROOT, Scpipe  # noqa: E402
from support.pipelines import PIPELINES, WIDE, WIDE_PIPELINES  # noqa: E402

# Asks the driver and not scpipe, so that a broken CUDA back end fails and is not skipped.
ASK_DRIVER = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"


@pytest.fixture
def scpipe(tmp_path):
    return Scpipe(tmp_path)


@pytest.fixture(scope="session")
def has_gpu(tmp_path_factory, counts_file):
    """Whether a GPU answers, and this build has a back end for it."""
    answer = subprocess.run([sys.executable, "-c", ASK_DRIVER], capture_output=True, check=False)
    if answer.returncode != 0:
        return False
    probe = Scpipe(tmp_path_factory.mktemp("probe"))
    result = probe.run({"input": counts_file, "output": "none"}, backend="cuda", status=None)
    return "built without CUDA" not in result.log


@pytest.fixture(scope="session")
def cuda(has_gpu):
    if not has_gpu:
        pytest.skip("no GPU answers, or the build has no CUDA")
    return "cuda"


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data beside the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not there")
    return folder


@pytest.fixture(scope="session")
def counts_file(tmp_path_factory):
    """800 cells by 500 genes from make_counts, enough for several blocks. Don't change it."""
    return make_counts(800, 500).write(tmp_path_factory.mktemp("counts") / "counts.h5ad")


@pytest.fixture(scope="session")
def wide_file(tmp_path_factory):
    return make_counts(*WIDE).write(tmp_path_factory.mktemp("wide") / "wide.h5ad")


@pytest.fixture(params=[*PIPELINES, *WIDE_PIPELINES])
def pipeline(request):
    """A config for each of the stage lists that between them use every option."""
    is_wide = request.param in WIDE_PIPELINES
    return {
        "input": request.getfixturevalue("wide_file" if is_wide else "counts_file"),
        "output": {"keep_counts": True},
        "stages": (WIDE_PIPELINES if is_wide else PIPELINES)[request.param],
    }


@pytest.fixture
def top(tmp_path):
    """Where a maker's files go."""
    return tmp_path / "delivered"
