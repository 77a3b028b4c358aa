"""output.report, opened from its file in headless Chromium."""

import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from support.browser import Browser
from support.counts import counts_of, make_counts
from support.droplets import write_experiment
from support.launch import Scpipe
from support.pipelines import hvg
from support.reports import FULL, summary_of, with_report
from support.studies import LOGGED, REDUCE, saved, typed_cells, with_a_new_type

MOST_BYTES = 5_000_000
# The opaque colours of a canvas that cover at least a dot, less their lowest bits.
COLOURS = """{
  const copy = new OffscreenCanvas(node.width, node.height).getContext("2d");
  copy.drawImage(node, 0, 0);
  const { data } = copy.getImageData(0, 0, node.width, node.height);
  const counts = new Map();
  for (const pixel of new Uint32Array(data.buffer)) {
    if (pixel >>> 24 > 200) counts.set(pixel & 0xf0f0f0, (counts.get(pixel & 0xf0f0f0) ?? 0) + 1);
  }
  return [...counts.values()].filter((count) => count > 200).length;
}"""
ODD_NAMES = [
    "</script><script>document.title='ran'</script>",
    "<!--<script>",
    "<img src=x onerror=\"document.title='ran'\">",
    "\"quoted\" & 'quoted' \\ &amp;",
    "__proto__",
    "constructor",
    "line\u2028break",
    "{{summary}} ${x} $&",
    "µ 細胞 🧬",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def full(tmp_path_factory, counts_file):
    scpipe = Scpipe(tmp_path_factory.mktemp("report"))
    scpipe.run(with_report(counts_file, FULL))
    return scpipe


def opened(browser, scpipe, width=1280):
    path = scpipe.folder / "report.html"
    assert path.stat().st_size < MOST_BYTES
    browser.open(path, width)
    assert_sound(browser)
    assert browser.requests == [path.as_uri()]
    return browser


def assert_sound(page):
    assert page.problems == []
    assert page.each("main", "/NaN|undefined|Infinity/.exec(node.innerHTML)") == [None]
    assert all(page.each(".plot", "node.querySelector('svg') !== null"))
    assert page.each("html", "node.scrollWidth - node.clientWidth") == [0]


def sections(page):
    return " ".join(page.each("section", "node.id"))


def test_the_page_shows_the_summary(browser, full):
    page, summary = opened(browser, full), summary_of(full)
    assert json.loads(page.each("#summary")[0]) == summary | {"left_out": []}
    assert sections(page) == "map clusters markers filters quality genes components methods run"
    tiles = dict(zip(page.each(".tile dt"), page.each(".tile .value"), strict=True))
    assert tiles["Cells"] == str(summary["result"]["cells"])
    assert (tiles["Genes"], tiles["Samples"], tiles["Clusters"]) == ("100", "3", "4")
    sizes = [str(cells) for cells in summary["clusterings"][0]["cells"]]
    assert page.each("#clusters td:nth-child(2)") == sizes
    losses = [each["cells_removed"] + each["genes_removed"] for each in summary["filters"]]
    assert page.each("#filters .loss") == [f"\N{MINUS SIGN}{loss}" for loss in losses]
    markers = [gene for group in summary["markers"][0]["groups"] for gene in group["names"]]
    assert page.each("#markers td:first-child") == markers
    assert page.each("#map .title")[:2] == ["UMAP 2", "UMAP 1"]
    assert page.each("#run pre") == [summary["config"]]
    assert page.each("#run td:first-child") == [each["stage"] for each in summary["times"]]


def test_the_plots_are_drawn(browser, full):
    page = opened(browser, full)
    by_cluster, by_sample = page.each("#map canvas", COLOURS)
    assert by_cluster >= 4 and by_sample >= 3
    assert sorted(page.each("#map .cluster")) == ["0", "1", "2", "3"]
    assert min(page.each("#genes canvas", COLOURS)) >= 2
    heights = page.each("#quality .histogram", "node.getBBox().height")
    assert len(heights) == 3 * 4 * 2 and min(heights) > 10
    assert page.each("#quality .limit") == ["min 230", "max 5"]
    assert len(page.each("#quality .threshold.flag")) == 3 * 2
    bars = page.each("#components .card:first-child rect", "node.getBBox().height")
    ratios = np.array(summary_of(full)["components"][0]["variance_ratio"])
    np.testing.assert_allclose(np.divide(bars, bars[0]), ratios / ratios[0], rtol=1e-3)


def test_the_controls_work(browser, full):
    page = opened(browser, full)
    page.enter("#map .card select", "fine")
    assert len(page.each("#map .card:first-child .chip")) == 7
    colours = page.each("#map canvas", COLOURS)[0]
    page.click("#map .chip")
    assert page.each("#map canvas", COLOURS)[0] < colours
    page.enter("#map .card select", "Counts per cell")
    assert len(page.each("#map .ramp")) == 1
    page.enter("#clusters select", "fine")
    assert len(page.each("#clusters tbody tr")) == 7
    page.click("#quality th:nth-child(2) button")
    assert page.each("#quality td:first-child") == ["c", "b", "a"]

    page.act(
        "#components svg",
        "const { x, y } = node.querySelector('rect').getBoundingClientRect();"
        "node.dispatchEvent(new PointerEvent('pointermove', { clientX: x + 5, clientY: y }))",
    )
    assert page.each(".tooltip div")[0] == "Component 1"
    page.call(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    page.click("#methods button")
    assert page.evaluate("navigator.clipboard.readText()") == summary_of(full)["methods"]
    assert_sound(page)


def test_it_fits_a_phone_and_prints(browser, full):
    page = opened(browser, full, width=360)
    assert max(page.each(".card", "node.getBoundingClientRect().right")) <= 360
    assert min(page.each(".plot", "node.clientWidth")) > 280
    assert page.pdf().count(b"/Subtype /Image") >= len(page.each("canvas"))


def test_the_policy_stops_scripts_and_styles_that_are_not_the_page_s(browser, full, scpipe):
    text = (full.folder / "report.html").read_text()
    extra = "<script>window.ran = true</script><style>h1 { display: none }</style></body>"
    (scpipe.folder / "changed.html").write_text(text.replace("</body>", extra))
    page = browser.open(scpipe.folder / "changed.html")
    assert page.evaluate("window.ran") is None
    assert page.each("h1", "node.checkVisibility()") == [True]
    assert len(page.problems) == 2


def test_names_stay_text(browser, scpipe):
    names = [*ODD_NAMES, "bad"]
    counts = make_counts(200, len(names), clusters=len(names), depth=9)
    counts.var.index = names
    column = ODD_NAMES[2]
    counts.obs[column] = counts.obs["cell_type"] = counts.obs["cell_type"].cat.rename_categories(
        names
    )
    path = counts.write(scpipe.folder / "<!--<b>.h5ad")
    with h5py.File(path, "r+") as file:
        for key in ("var/_index", "obs/cell_type/categories", f"obs/{column}/categories"):
            file[key][-1] = b"bad\xff"
    stages = [
        {"qc_metrics": {"qc_vars": {"mt": "</script>x"}}},
        {"flag_outliers": {"by": column, "nmads": {"total_counts": 3}}},
        "log1p",
        {"highly_variable_genes": {"n_top_genes": len(names), "n_bins": 1}},
        {"pca": {"n_comps": 2, "id": "<i>"}},
        {"rank_genes_groups": {"groupby": "cell_type"}},
    ]
    scpipe.run(with_report(path, stages))
    page, shown = opened(browser, scpipe), [*ODD_NAMES, "bad\\xff"]
    assert page.each("#clusters td:first-child") == shown
    assert page.each("#quality td:first-child") == shown
    assert page.each("#map .chip") == shown * 2
    assert page.each("#markers .cards h3") == shown
    assert sorted(page.each("#markers .cards .card:first-child td:first-child")) == sorted(shown)
    assert sorted(summary_of(scpipe)["variable_genes"]["chosen"]["names"]) == sorted(shown)
    assert "</script>x" in page.each("#warnings")[0]
    assert page.each(".overview > p")[0].startswith("<!--<b>.h5ad")
    assert page.each("script, img, b, i", "node.localName") == ["script", "script"]
    assert page.evaluate("document.title") == "report · scpipe report"


@pytest.mark.parametrize(
    ("values", "stages", "expected"),
    [
        ([[1, 2], [3, 0]], [], ""),
        (
            [[1, 2]],
            ["qc_metrics", {"kmeans": {"n_clusters": 1, "use_rep": "X"}}],
            "clusters quality",
        ),
        ([[0, 0], [0, 0]], [{"qc_metrics": {"qc_vars": {"g": "G0"}}}], "quality"),
        ([[1, 2], [3, 0]], [{"filter_cells": {"min_genes": 2}}], "filters quality"),
    ],
    ids=["no stages", "one cell", "no counts", "no qc_metrics"],
)
def test_sections_with_nothing_to_show_are_left_out(browser, scpipe, values, stages, expected):
    path = counts_of(np.float32(values)).write(scpipe.folder / "in.h5ad")
    scpipe.run(with_report(path, stages))
    assert sections(opened(browser, scpipe)) == f"{expected} methods run".strip()


def test_a_run_without_a_matrix_and_with_gaps(browser, scpipe):
    data = make_counts(60, 5).to_anndata()[:, :0].copy()
    data.X = None
    rng = np.random.default_rng(0)
    data.obsm = {"X_pca": rng.random((60, 3), np.float32), "X_umap": rng.random((60, 2))}
    data.obsm["X_umap"][:3] = [[np.nan], [np.inf], [-np.inf]]
    data.obs["doublet_score"] = [np.nan, np.inf, *rng.random(58)]
    data.obs["predicted_doublet"] = np.arange(60) < 7
    data.obs["total_counts"] = np.nan
    data.obs.loc[data.obs_names[:5], "batch"] = np.nan
    data.uns["scrublet"] = {"threshold": 0.25}
    data.write_h5ad(scpipe.folder / "in.h5ad")
    scpipe.run(with_report("in.h5ad", [{"kmeans": {"n_clusters": 3}}]))

    page = opened(browser, scpipe)
    assert sections(page) == "map clusters quality methods run"
    assert page.each(".tile dt") == ["Cells", "Samples", "Clusters", "Doublets"]
    assert page.each("#quality td:first-child") == ["a", "b", "c", "(no label)"]
    assert page.each("#quality h3") + page.each("#quality .limit") == ["Doublet score", "max 0.25"]
    assert page.each("#map .title")[:2] == ["UMAP 2", "UMAP 1"]
    page.enter("#map .toolbar select", "PCA (given)")
    assert page.each("#map .title")[:2] == ["PC 2", "PC 1"]
    assert_sound(page)


@pytest.mark.parametrize(
    ("flavor", "ranked_by"),
    [
        ("cell_ranger", "dispersions_norm"),
        ("seurat_v3", "variances_norm"),
        ("pearson_residuals", "residual_variances"),
    ],
)
def test_each_flavor_has_its_plots(browser, scpipe, counts_file, flavor, ranked_by):
    stages = ["log1p", {"highly_variable_genes": {"flavor": flavor, "n_top_genes": 80}}]
    scpipe.run(with_report(counts_file, stages))
    page = opened(browser, scpipe)
    assert page.each("#genes .card header div")[0] == ranked_by
    assert [colours >= 2 for colours in page.each("#genes canvas", COLOURS)] == [True, True]


def crowded(scpipe, padding, judged_by):
    """3,000 samples, thousands of clusters, many metrics, and more cells than are drawn."""
    cells, rng = 48_000, np.random.default_rng(0)
    data = counts_of(np.ones((cells, 1), np.float32)).to_anndata()
    for column in ("sample", "leiden", "louvain", "kmeans", "cell_type", "celltype"):
        names = [f"{number}{padding}{number}" for number in range(3000)]
        data.obs[column] = pd.Categorical.from_codes(np.arange(cells) % 3000, names)
    metrics = [f"pct_counts_{number}" for number in range(9)]
    data.obs[metrics] = rng.random((cells, 9))
    data.obsm = {key: rng.normal(size=(cells, 2)) for key in ("X_umap", "X_tsne", "X_pca")}
    data.write_h5ad(scpipe.folder / "in.h5ad")
    nmads = dict.fromkeys(metrics, 2)
    flags = [
        {"flag_outliers": {"by": by, "nmads": nmads, "key_added": f"{by}_outlier"}}
        for by in judged_by
    ]
    scpipe.run(with_report("in.h5ad", flags))


def test_thousands_of_samples_with_long_names_fit(browser, scpipe):
    crowded(scpipe, "é" * 300, ["sample"])
    page, summary = opened(browser, scpipe), summary_of(scpipe)
    assert summary["groupings"][0]["names"][-1] == f"2999{'é' * 300}2999"
    assert summary["clusterings"][0]["names"][-1] == "(2,000 others)"
    assert sum(summary["clusterings"][0]["cells"]) == 48_000
    assert page.each("#warnings") == []
    page.click("#quality .pager button:last-child")
    assert page.each("#quality .pager span") == ["17\N{EN DASH}32 of 3,000"]
    page.enter("#quality input", "2999")
    [name] = page.each("#quality td:first-child")
    assert name.startswith("2999é") and name.endswith("é2999")
    assert len(page.each("#quality .histogram")) == 9 * 2 * 2
    assert_sound(page)


def test_what_cannot_fit_is_left_to_the_summary(browser, scpipe):
    crowded(scpipe, "<" * 40, ["sample", "leiden", "louvain"])
    page = opened(browser, scpipe)
    assert "output.summary has in groupings" in page.each("#warnings")[0]
    assert sections(page) == "map clusters quality methods run"
    assert len(summary_of(scpipe)["groupings"]) == 3


def test_droplets_hashtags_and_guides(browser, scpipe, tmp_path):
    for seed, name in enumerate("ab"):
        write_experiment(tmp_path / f"{name}.h5", seed)
    first = scpipe.run(
        with_report("?.h5", ["call_cells", "demultiplex", "assign_guides"], "o.h5ad")
    )
    summary, obs = summary_of(scpipe), first.read().obs
    assert summary["filters"][0]["cells_removed"] == 13_200 - len(obs)
    assert [sum(tag["singlets"]) for tag in summary["hashtags"]["tags"]] == [
        (obs["hashtag"] == tag).sum() for tag in ("HTO1", "HTO2", "HTO3")
    ]
    assert sum(summary["guides"]["cells"]) == obs["n_guides"].sum()
    assert all(
        words in summary["methods"] for words in ("EmptyDrops", "hashtags", "Poisson-Gaussian")
    )
    opened(browser, scpipe)
    for section, plots in {"droplets": 2, "hashtags": 3, "guides": 2}.items():
        assert browser.evaluate(f"document.querySelectorAll('#{section} svg').length") == plots


def test_genes_and_columns_colour_the_map(browser, scpipe):
    cells = typed_cells(600, batches=2)
    cells.obs["dose"], cells.obs["noise"] = np.arange(600) % 3 * 0.5, np.arange(600) / 7
    cells.var_names = [f"{name}_with_a_rather_long_tail_to_it" for name in cells.var_names]
    stages = [*LOGGED, *REDUCE, {"rank_genes_groups": {"groupby": "cell_type"}}]
    config = with_report(saved(cells, scpipe.folder / "in.h5ad"), stages, "study.h5ad")
    config["output"] |= {"x": "unscaled", "report_genes": [cells.var_names[400], "nosuch"]}
    result = scpipe.run(config, ranks=2)
    page, summary, logged = opened(browser, scpipe), summary_of(scpipe), result.read()
    assert page.each("h1") == ["study"] and "'nosuch'" in result.warnings
    assert [each["column"] for each in summary["annotations"]] == ["dose"]

    [markers], listed = summary["markers"], summary["expression"][0]
    for at, group in enumerate(markers["groups"]):
        assert {int(name[1:].split("_")[0]) // 20 for name in group["names"]} == {at}
    values = (
        logged[:, markers["dots"]["genes"]].to_df().groupby(logged.obs["cell_type"], observed=True)
    )
    np.testing.assert_allclose(markers["dots"]["means"], values.mean(), rtol=6e-3)
    np.testing.assert_allclose(
        markers["dots"]["shares"], values.agg(lambda x: (x > 0).mean()), rtol=6e-3
    )
    points = np.cumsum(np.array(listed["steps"]) // 10)
    np.testing.assert_array_equal(points, logged[:, listed["name"]].X.nonzero()[0])
    assert len(page.each("#markers .dot")) == 4 * 12

    page.enter("#map .card select", f"{markers['groups'][0]['names'][0]} (A)")
    assert page.each("#map canvas", COLOURS)[0] >= 3 and len(page.each("#map .ramp")) == 1
    widths = page.each("#markers .bar span", "parseFloat(node.style.width)")
    scores = np.array([score for group in markers["groups"] for score in group["scores"]])
    np.testing.assert_allclose(widths, 100 * scores / scores.max(), rtol=1e-3)
    assert set(
        page.each("#markers .cards :is(.name, .table)", "node.scrollWidth - node.clientWidth")
    ) == {0}


def test_markers_are_not_the_genes_that_every_cell_has(scpipe, shared_data):
    stages = [*LOGGED, hvg(n_top_genes=1000), *REDUCE[1:], "neighbors", "leiden"]
    stages.append({"rank_genes_groups": {"groupby": "leiden", "method": "wilcoxon"}})
    scpipe.run(with_report(shared_data / "kang_ctrl_stim.h5ad", stages))
    for group in summary_of(scpipe)["markers"][0]["groups"]:
        assert sum(name.startswith(("RPL", "RPS")) for name in group["names"]) <= 2


def test_what_needs_attention_and_the_history(browser, scpipe):
    parts = [
        typed_cells(200, types, seed=seed) for seed, types in enumerate(["AB", "AB", "AC", "AB"])
    ]
    cells = anndata.concat(parts)
    cells.obs["predicted_doublet"] = (cells.obs["cell_type"] == "B") | (np.arange(800) % 100 == 0)
    cells.obs["is_bad"] = np.arange(800) < 150
    stages = ["qc_metrics", {"filter_cells": {"where": ["is_bad == false"]}}, *LOGGED, *REDUCE]
    stages += [
        {"kmeans": {"n_clusters": 3, "n_init": 5}},
        {"rank_genes_groups": {"groupby": "kmeans"}},
    ]
    config = with_report(saved(cells, scpipe.folder / "in.h5ad"), stages, "first.h5ad")
    config["output"]["report_title"] = ODD_NAMES[0]
    scpipe.run(config, ranks=2)
    page, first = opened(browser, scpipe), summary_of(scpipe)
    lost, alone, doublets = page.each("#attention li")
    assert "b00 (50 of 200" in lost and "100% b20" in alone and "mostly doublets" in doublets
    assert page.each("h1") == ODD_NAMES[:1]

    scpipe.run(with_report("first.h5ad", ["neighbors", {"umap": {"maxiter": 5}}]))
    page, second = opened(browser, scpipe), summary_of(scpipe)
    assert second["flags"] == first["flags"] and second["first_input"]["cells"] == 800
    assert second["filters"] == [step | {"earlier": True} for step in first["filters"]]
    assert "k-means" in second["methods"] and "UMAP" in second["methods"]
    assert "markers" in sections(page) and page.each(".tile .value")[-1] == str(
        cells.obs["predicted_doublet"].sum()
    )


def test_labels_and_comparisons(browser, scpipe):
    cells = typed_cells(1500, batches=6)
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories(ODD_NAMES[:4])
    cells.obs["condition"] = cells.obs["batch"].map(lambda name: "ab"[int(name[-1]) % 2])
    source = saved(cells, scpipe.folder / "in.h5ad")
    learn = [*LOGGED, *REDUCE, "neighbors", "umap", {"train_classifier": {"labels": "cell_type"}}]
    scpipe.run(with_report(source, learn, "ref.h5ad"))
    page = opened(browser, scpipe)
    assert (
        len(page.each("#classifier rect")) == 16 and page.each("#classifier .light") == ["100"] * 4
    )

    test = {"sample": "batch", "contrast": ["condition", "b", "a"]}
    stages = [
        {"ingest": {"reference": "ref.h5ad", "batch_key": "batch"}},
        {"deseq2": {**test, "within": "cell_type", "path": "de.csv", "alpha": 0.5}},
        {"compare_proportions": {**test, "groupby": "cell_type"}},
    ]
    scpipe.run(with_report(source, stages), ranks=2)
    page, summary = opened(browser, scpipe), summary_of(scpipe)
    assert sections(page).startswith("map changes shares labels")
    assert len(summary["mappings"][0]["x"]) == 1500 and len(page.each("#labels rect")) >= 4 * 6
    table = pd.read_csv(scpipe.folder / "de.csv").query("padj < 0.5 and log2FoldChange > 0")
    shown = dict(
        zip(
            page.each("#changes td:first-child"), page.each("#changes td:nth-child(4)"), strict=True
        )
    )
    assert shown == {name: str((table["cell_type"] == name).sum()) for name in ODD_NAMES[:4]}
    page.click("#changes tr:last-child button")
    assert (
        page.each("#changes h3")[-1] == list(shown)[-1]
        and len(page.each("#shares circle")) == 4 * 6
    )
    assert all(word in summary["methods"] for word in ("Symphony", "DESeq2", "propeller"))
    opened(browser, scpipe, width=360)


def test_the_markers_of_a_new_type_are_named(browser, scpipe):
    cells, is_new = with_a_new_type(3000)
    reference = saved(cells[~is_new].copy(), scpipe.folder / "known.h5ad")
    scpipe.run(with_report(reference, [*LOGGED, *REDUCE], "ref.h5ad"))
    stage = {"ingest": {"reference": "ref.h5ad", "obs": "cell_type"}}
    scpipe.run(with_report(saved(cells, scpipe.folder / "in.h5ad"), [stage]))
    markers = summary_of(scpipe)["mappings"][0]["foreign_markers"]
    assert markers and set(markers) <= set(cells.var_names[-20:])
    assert ", ".join(markers) in opened(browser, scpipe).each("#labels .note")[-1]
    assert markers[0] in summary_of(scpipe)["attention"][-1]

    scpipe.run(with_report(reference, [stage]))
    assert not summary_of(scpipe)["attention"]
    stage["ingest"]["max_distance"] = 0.5
    scpipe.run(with_report(reference, [stage]))
    assert "ref.h5ad has nothing like" in summary_of(scpipe)["attention"][-1]
