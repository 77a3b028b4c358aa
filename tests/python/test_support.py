"""The tests' own tools must be able to fail."""

import anndata
import h5py
import numpy as np
import pytest
from support.counts import make_counts
from support.h5ad import assert_identical


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_anndata_reads_the_files_that_tests_make(tmp_path, form):
    counts = make_counts(30, 20)
    adata = anndata.read_h5ad(counts.write(tmp_path / "a.h5ad", form, compression="gzip"))
    assert np.array_equal(adata.to_df(), counts.X.toarray())
    assert adata.obs.to_dict() == counts.obs.to_dict()
    assert adata.var.to_dict() == counts.var.to_dict()


def test_one_bit_makes_files_differ_but_the_record_of_the_run_does_not(tmp_path):
    a, b = (make_counts(30, 20).write(tmp_path / name) for name in "ab")
    with h5py.File(b, "r+") as file:
        file["uns/scpipe/seconds"] = 1.0
    assert_identical(a, b)
    with h5py.File(b, "r+") as file:
        file["X/data"][0] = np.nextafter(file["X/data"][0], np.float32(0))
    with pytest.raises(AssertionError, match="X/data"):
        assert_identical(a, b)
