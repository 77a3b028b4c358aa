"""No stage uses a result whose source has changed, or that means something else in each shard."""

import pytest
import scanpy as sc
from support.counts import make_counts
from support.launch import Scpipe
from support.layouts import PCA, halves, logged, saved

pytestmark = pytest.mark.filterwarnings("ignore")

HARMONY = {"harmony": {"key": "batch"}}
CORRECTED_GRAPH = {"neighbors": {"use_rep": "X_pca_harmony"}}
NEW_PCA = ["scale", {"pca": {"n_comps": 5}}]
KMEANS = {"kmeans": {"n_clusters": 4}}


@pytest.fixture(scope="module")
def integrated(tmp_path_factory, counts_file):
    stages = [*PCA, HARMONY, CORRECTED_GRAPH, "leiden"]
    config = {"input": counts_file, "output": {"x": "unscaled"}, "stages": stages}
    return Scpipe(tmp_path_factory.mktemp("integrated")).run(config)


@pytest.mark.parametrize("last", ["leiden", "umap"])
@pytest.mark.parametrize("between", [HARMONY, {"pca": {"n_comps": 5}}], ids=["harmony", "pca"])
def test_a_graph_from_before(scpipe, counts_file, between, last):
    stages = [*PCA, "neighbors", between, last]
    scpipe.refuses({"input": counts_file, "stages": stages}, "neighbors", next(iter(between)))


def test_it_is_still_outdated_in_the_next_run(scpipe, counts_file):
    first = scpipe.run({"input": counts_file, "stages": [*PCA, "neighbors", HARMONY]})
    scpipe.refuses({"input": first.output, "stages": ["leiden"]}, "harmony has corrected")


def test_a_new_pca_outdates_the_inputs_results(scpipe, integrated):
    config = {"input": integrated.output}
    scpipe.refuses(config | {"stages": [*NEW_PCA, "leiden"]}, "pca has replaced", "neighbors")
    scpipe.refuses(config | {"stages": [*NEW_PCA, CORRECTED_GRAPH]}, "harmony")
    again = scpipe.run(config | {"stages": [*PCA[-2:], HARMONY, CORRECTED_GRAPH, "leiden"]})
    assert again.read().obs["leiden"].equals(integrated.read().obs["leiden"])


def test_new_variable_genes_outdate_the_components(scpipe, counts_file):
    stages = [*PCA, {"hvg": {"n_top_genes": 50}}, KMEANS]
    scpipe.refuses({"input": counts_file, "stages": stages}, "pca")


def test_corrected_components_are_not_passed_over(scpipe, integrated):
    scpipe.refuses(
        {"input": integrated.output, "stages": ["neighbors"]}, "use_rep", "X_pca_harmony"
    )
    scpipe.run({"input": integrated.output, "stages": [{"neighbors": {"use_rep": "X_pca"}}]})


@pytest.mark.parametrize("maker", ["scpipe", "scanpy"])
def test_separate_fits_are_not_stacked(scpipe, tmp_path, maker):
    paths = []
    for name, half in zip("ab", halves(make_counts(400, 300).to_anndata()), strict=True):
        if maker == "scpipe":
            config = {"input": saved(half, tmp_path / f"{name}.h5ad"), "output": {"x": "unscaled"}}
            paths.append(scpipe.run(config | {"stages": [*PCA, "neighbors", KMEANS]}).output)
        else:
            adata = logged(half)
            sc.pp.pca(adata, n_comps=10)
            adata.obs["kmeans"] = adata.obs["cell_type"].cat.codes.astype(str)
            paths.append(saved(adata, tmp_path / f"{name}.h5ad"))
    markers = {"rank_genes_groups": {"groupby": "kmeans"}}
    for stage in (KMEANS, "neighbors", HARMONY, markers):
        scpipe.refuses({"input": paths, "stages": [stage]}, "separate runs", paths[1].name)
    scpipe.run({"input": paths, "stages": [*PCA[2:], KMEANS, markers]})


def test_the_files_of_one_run_are_one_fit(scpipe, tmp_path):
    counts = make_counts(400, 300)
    paths = [counts.rows(slice(at, at + 200)).write(tmp_path / f"{at}.h5ad") for at in (0, 200)]
    whole = scpipe.run({"input": paths, "stages": [*PCA, KMEANS]}).read()
    scpipe.run({"input": paths, "output": "set/{shard}.h5ad", "stages": [*PCA, "neighbors"]})
    again = scpipe.run({"input": "set/*.h5ad", "stages": [KMEANS]}).read()
    assert again.obs["kmeans"].equals(whole.obs["kmeans"])
    scpipe.refuses({"input": "set/*.h5ad", "stages": ["leiden"]}, "neighbors")


@pytest.mark.parametrize("restarts", [False, True])
def test_names_for_the_clusters_of_another_run(scpipe, tmp_path, counts_file, restarts):
    source, stages = counts_file, [*PCA, KMEANS]
    if restarts:
        source, stages = scpipe.run({"input": source, "stages": stages}).output, []

    def naming(clusters):
        rows = "".join(f"{number},type {number}\n" for number in range(clusters))
        (tmp_path / "names.csv").write_text("kmeans,name\n" + rows)
        annotate = {"annotate_obs": {"table": "names.csv", "key": "kmeans"}}
        return {"input": source, "stages": [*stages, annotate]}

    scpipe.refuses(naming(9), "names.csv")
    scpipe.refuses(naming(3), "names.csv")
    obs = scpipe.run(naming(4)).read().obs
    assert list(obs["name"]) == [f"type {number}" for number in obs["kmeans"]]


def test_a_first_regression_outdates_the_components(scpipe, integrated):
    stages = [{"regress_out": {"keys": ["age"]}}, "scale", "leiden"]
    scpipe.refuses({"input": integrated.output, "stages": stages}, "regress_out has changed")


def test_a_correction_in_scanpy_outdates_the_graph(scpipe, tmp_path, counts_file):
    adata = scpipe.run({"input": counts_file, "stages": [*PCA, "neighbors"]}).read()
    adata.obsm["X_pca_harmony"] = adata.obsm["X_pca"] * 2
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": ["leiden"]}
    scpipe.refuses(config, "harmony has corrected")
    adata.uns["neighbors"]["params"]["use_rep"] = "X_pca_harmony"
    saved(adata, tmp_path / "a.h5ad")
    scpipe.run(config)
