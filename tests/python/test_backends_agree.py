"""CUDA gives the CPU's answers, up to rounding."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from support.h5ad import assert_identical, contents
from support.pipelines import PIPELINES


def test_cuda_agrees_with_cpu(scpipe, pipeline, cuda):
    expected = contents(scpipe.run(pipeline, backend="cpu").output)
    found = contents(scpipe.run(pipeline, backend=cuda).output)
    assert found.keys() == expected.keys()
    for key, wanted in expected.items():
        values = found[key]
        assert (values.dtype, values.shape) == (wanted.dtype, wanted.shape), key
        if key.startswith(("obsm/", "varm/")) and wanted.ndim == 2:
            # Components of nearly equal variance magnify rounding.
            error = np.linalg.norm(values - wanted, axis=0)
            assert (error <= 1e-3 * np.linalg.norm(wanted, axis=0)).all(), key
        elif wanted.dtype.kind == "f":
            tolerances = (1e-3, 1e-3) if key.endswith("_norm") else (1e-4, 2e-5)
            assert_allclose(values, wanted, *tolerances, err_msg=key)
        else:
            assert_array_equal(values, wanted, err_msg=key)


def test_a_covariance_of_integers_is_that_of_float64(scpipe, counts_file, cuda):
    def run(covariance, ranks=1):
        config = {"input": counts_file, "stages": PIPELINES["workload"]}
        config["resources"] = {"covariance": covariance}
        return scpipe.run(config, backend=cuda, ranks=ranks).output

    sliced = run("integers")
    found, expected = contents(sliced), contents(run("float64"))
    assert_allclose(found["uns/pca/variance"], expected["uns/pca/variance"], rtol=1e-7)
    assert_allclose(found["obsm/X_pca"], expected["obsm/X_pca"], atol=1e-5)
    assert_identical(sliced, run("integers", ranks=3))
