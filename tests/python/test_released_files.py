"""What a release stored opens whole. released/VERSION has a config, and the output that that
version wrote with it from make_counts(60, 80)."""

import shutil

import anndata
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.counts import make_counts
from support.inputs import dense
from support.launch import ROOT
from support.layouts import markers

RELEASED = ROOT / "tests" / "python" / "released"


@pytest.fixture(params=sorted(folder.name for folder in RELEASED.iterdir()))
def release(request):
    return RELEASED / request.param


def assert_same_analysis(got, want):
    assert got.obs.equals(want.obs)
    assert list(got.var_names) == list(want.var_names)
    assert_array_equal(dense(got.layers["counts"]), dense(want.layers["counts"]))
    assert_allclose(dense(got.X), dense(want.X), rtol=1e-6)
    assert_allclose(dense(got.raw.X), dense(want.raw.X), rtol=1e-6)
    for slot in ("obsm", "obsp", "varm"):
        for key, element in getattr(want, slot).items():
            assert_allclose(dense(getattr(got, slot)[key]), dense(element), atol=1e-4, err_msg=key)
    assert set(got.uns) == set(want.uns)
    assert_allclose(markers(got, "type 0"), markers(want, "type 0"), atol=1e-4)


def test_its_config_gives_its_output(scpipe, tmp_path, release):
    make_counts(60, 80).write(tmp_path / "counts.h5ad")
    scpipe.run(shutil.copy(release / "config.yaml", tmp_path / "config.yaml"))
    got, want = (anndata.read_h5ad(folder / "output.h5ad") for folder in (tmp_path, release))
    assert_same_analysis(got, want)


def test_its_output_passes_through(scpipe, release):
    got = scpipe.run({"input": release / "output.h5ad"}).read()
    assert_same_analysis(got, anndata.read_h5ad(release / "output.h5ad"))


def test_what_its_output_holds_is_known(scpipe, release):
    def config(stage):
        return {"input": release / "output.h5ad", "stages": [stage]}

    scpipe.refuses(config("normalize_total"), "subset")
    scpipe.refuses(config("pca"), "Repeat scale")
    scpipe.refuses(config("leiden"), "harmony")
    got = scpipe.run(config({"rank_genes_groups": {"groupby": "cell_type"}})).read()
    want = anndata.read_h5ad(release / "output.h5ad")
    assert_allclose(markers(got, "type 0"), markers(want, "type 0"), atol=1e-4)
