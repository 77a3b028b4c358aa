"""scpipe.run() in this very process."""

import _thread
import gc
import logging
import os
import re
import signal
import threading
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_array_equal
from scipy import sparse
from support import package
from support.h5ad import contents, same_bits
from support.launch import ROOT
from support.reading import dense, listed
from support.studies import LOGGED, REDUCE, saved, typed_cells

api = package.load()
STAGES = [
    "qc_metrics",
    {"filter_cells": {"min_genes": 200}},
    *LOGGED,
    *REDUCE,
    "neighbors",
    "leiden",
]
STAGES += [{"umap": {"maxiter": 20}}, {"rank_genes_groups": {"groupby": "leiden", "pts": True}}]
ENDLESS = [*LOGGED, *REDUCE, "neighbors", {"umap": {"maxiter": 10**9}}]


def assert_same(tmp_path, one, other):
    a, b = (
        contents(saved(each, tmp_path / f"{name}.h5ad"))
        for name, each in (("a", one), ("b", other))
    )
    assert a.keys() == b.keys() and [key for key in a if not same_bits(a[key], b[key])] == []


def test_it_gives_the_commands_bits_and_leaves_its_argument(scpipe, tmp_path, backend):
    cells = typed_cells(600)
    before = cells.copy()
    output = {"x": "unscaled", "keep_counts": True}
    config = {"input": saved(cells, tmp_path / "in.h5ad"), "output": output, "stages": STAGES}
    got = api.run(STAGES, cells, output=output, resources={"backend": backend})
    assert_same(tmp_path, got, scpipe.run(config, backend=backend).read())
    assert_same(tmp_path, cells, before)
    assert not np.shares_memory(got.X.indices, got.layers["counts"].indices)
    matrix, total = got.X, got.X.sum()
    del got
    gc.collect()
    assert matrix.sum() == total


def halved(x):
    """Every entry is there twice."""
    twice = sparse.csc_array(
        (np.repeat(x.data / 2, 2), np.repeat(x.indices, 2), 2 * x.indptr), x.shape
    )
    twice.indices, twice.indptr = twice.indices.astype("i8"), twice.indptr.astype("i8")
    return twice


FORMS = {
    "dense": lambda x: x.toarray(),
    "by columns": lambda x: np.asfortranarray(x.toarray().astype("i8")),
    "a slice": lambda x: np.repeat(x.toarray()[::-1], 2, axis=1)[::-1, ::2],
    "csc": lambda x: x.tocsc(),
    "csc of shuffled cells": lambda x: x[::-1].tocsc()[np.arange(x.shape[0])[::-1]],
    "csc with repeats and wide indices": lambda x: halved(x.tocsc()),
    "an array": lambda x: sparse.csr_array(x.astype("u2")),
    "float16": lambda x: x.toarray().astype("f2"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_matrix_and_no_file(tmp_path, monkeypatch, form):
    cells = typed_cells(300)
    want = api.run([*LOGGED, *REDUCE], cells)
    cells.X = FORMS[form](cells.X)
    monkeypatch.chdir(tmp_path)
    # No file can be made there.
    got = api.run([*LOGGED, *REDUCE], cells, resources={"scratch": "/proc"})
    assert_array_equal(got.obsm["X_pca"], want.obsm["X_pca"])
    assert list(tmp_path.iterdir()) == []


def test_a_large_csc_matrix_gives_the_commands_bits(scpipe, tmp_path, backend):
    cells = typed_cells(12_000)
    cells.X = cells.X.tocsc()[np.random.default_rng(0).permutation(cells.n_obs)]
    assert not cells.X.has_sorted_indices
    stages = [{"filter_cells": {"min_genes": 200}}, *LOGGED, *REDUCE]
    got = api.run(stages, cells, resources={"backend": backend, "scratch": "/proc"})
    config = {"input": saved(cells, tmp_path / "in.h5ad"), "stages": stages}
    assert_same(tmp_path, got, scpipe.run(config, backend=backend).read())
    cells.X.indices[5] = cells.n_obs
    with pytest.raises(api.InputError, match="cell index 12000 is outside"):
        api.run(LOGGED, cells)


def test_what_else_it_holds_comes_along(tmp_path):
    cells = typed_cells(200)
    cells.obs_names.name = "barcode"
    cells.obs["text"], cells.obs["gaps"] = [f"é{n}" for n in range(200)], ["a", None] * 100
    cells.obs["maybe"], cells.obs["flag"] = (
        pd.array([1, None] * 100, "Int64"),
        pd.array([True, None] * 100),
    )
    cells.obs["order"] = pd.Categorical([2, 1] * 100, ordered=True)
    cells.raw, cells.layers["twice"] = cells.copy(), 2 * cells.X
    cells.obsm["table"], cells.obsm["cube"] = cells.obs[["text"]], np.ones((200, 2, 3))[:, ::-1]
    cells.obsp["links"], cells.varm["loadings"] = sparse.eye(200, format="csr"), np.ones((500, 2))
    cells.uns = {"deep": {"n": 1, "name": "x", "names": ["a"], "none": None}, "odd": {1: {2}}}
    sc.tl.rank_genes_groups(cells, "cell_type", use_raw=False, n_genes=3)
    view = cells[::2]
    got = api.run([], view)
    assert got.obs_names.name == "barcode" and got.obs["order"].cat.ordered
    for name in view.obs:
        assert listed(got.obs[name]) == listed(view.obs[name])
    for part, key in (
        ("layers", "twice"),
        ("obsm", "cube"),
        ("obsm", "table"),
        ("obsp", "links"),
        ("varm", "loadings"),
    ):
        assert_array_equal(*(np.asarray(dense(getattr(each, part)[key])) for each in (got, view)))
    assert_array_equal(dense(got.raw.X), dense(view.raw.X))
    assert got.uns["odd"] == {1: {2}} and got.uns["deep"] == cells.uns["deep"]
    assert (
        got.uns["rank_genes_groups"]["names"].tolist()
        == cells.uns["rank_genes_groups"]["names"].tolist()
    )


def test_configs_as_files_and_dicts(scpipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = {
        "input": saved(typed_cells(100), Path("in.h5ad")),
        "output": "a.h5ad",
        "stages": LOGGED,
    }
    assert api.run(config) is None
    api.run(scpipe.write_config(config | {"output": "b.h5ad"}))
    assert_same(tmp_path, anndata.read_h5ad("a.h5ad"), anndata.read_h5ad("b.h5ad"))


def test_mistakes_are_exceptions(tmp_path):
    cells = typed_cells(100)
    with pytest.raises(api.InputError, match=r"stages:3: .*n_comps"):
        api.run([*LOGGED, {"pca": {"n_comp": np.int64(3)}}], cells)
    with pytest.raises(api.InputError, match=r"nosuch\.yaml"):
        api.run(tmp_path / "nosuch.yaml")
    with pytest.raises(TypeError, match="an AnnData"):
        api.run(LOGGED)
    with pytest.raises(TypeError, match="backed"):
        api.run(LOGGED, anndata.read_h5ad(saved(cells, tmp_path / "in.h5ad"), backed="r"))
    cells.X.data[7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        api.run(LOGGED, cells)


def test_the_log_goes_through_logging(caplog, capfd):
    with caplog.at_level(logging.INFO, "scpipe"):
        api.run([{"rank_genes_groups": {"groupby": "cell_type"}}], typed_cells(100))
    assert {record.levelname for record in caplog.records} == {"INFO", "WARNING"}
    assert "100 cells" in caplog.text and capfd.readouterr().err == ""


def state():
    status = Path("/proc/self/status").read_text()
    return re.findall(r"(?:Threads|Sig[BIC]\w+|Cpus_allowed):.*", status), len(
        os.listdir("/proc/self/fd")
    )


def test_ctrl_c_stops_it_and_the_process_is_as_before():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    cells, cpu = typed_cells(600), {"backend": "cpu", "threads": 4}
    api.run(LOGGED, cells, resources=cpu)
    before = state()
    timer = threading.Timer(1.5, _thread.interrupt_main)
    start = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        api.run(ENDLESS, cells, resources=cpu)
    assert time.monotonic() - start < 2.5
    timer.join()
    assert api.run(STAGES, cells, resources=cpu).n_obs > 100 and state() == before


def test_the_gpu_is_given_back(cuda):
    import ctypes

    cells, driver = typed_cells(600), ctypes.CDLL("libcuda.so.1")

    def has_context():
        flags, active = ctypes.c_uint(), ctypes.c_int()
        assert driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active)) == 0
        return bool(active.value)

    def run():
        return api.run(STAGES, cells, resources={"backend": cuda}).obsm["X_umap"]

    first = run()
    assert not has_context()
    assert_array_equal(run(), first)
    # As where PyTorch or CuPy uses it too.
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
    assert_array_equal(run(), first)
    assert has_context() and driver.cuDevicePrimaryCtxRelease_v2(0) == 0


def run_notebook(notebook, folder, monkeypatch):
    nbclient = pytest.importorskip("nbclient")
    monkeypatch.setenv("PYTHONPATH", str(Path(api.__file__).parents[1]))
    nbclient.NotebookClient(
        notebook, timeout=300, resources={"metadata": {"path": folder}}
    ).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_the_example_notebook(tmp_path, monkeypatch):
    notebook = pytest.importorskip("nbformat").read(ROOT / "docs" / "notebook.ipynb", 4)
    (tmp_path / "data").symlink_to(ROOT / "data")
    (tmp_path / "docs").mkdir()
    outputs = run_notebook(notebook, tmp_path / "docs", monkeypatch)
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2


def test_a_long_step_shows_progress_in_a_notebook(tmp_path, monkeypatch):
    v4 = pytest.importorskip("nbformat").v4
    saved(typed_cells(600), tmp_path / "in.h5ad")
    code = f"""
import _thread, anndata, scpipe, threading
from IPython.display import DisplayHandle
shown, update = [], DisplayHandle.update
DisplayHandle.update = lambda self, text, **more: (shown.append(text), update(self, text, **more))
cells = anndata.read_h5ad("in.h5ad")
threading.Timer(4, _thread.interrupt_main).start()
try:
    scpipe.run({ENDLESS}, cells, resources={{"backend": "cpu"}})
except KeyboardInterrupt:
    print(shown)
"""
    outputs = run_notebook(v4.new_notebook(cells=[v4.new_code_cell(code)]), tmp_path, monkeypatch)
    assert re.search(r"umap \[.*left", "".join(output.get("text", "") for output in outputs))
