"""--set, --quiet, --log-file, and the progress that `scpipe run` shows."""

import contextlib
import os
import pty
import re
import subprocess

import anndata
import pytest
import yaml
from support.launch import PROGRAM, mpirun

STAGES = [
    {"qc_metrics": {"qc_vars": {"none": "^absent"}}},
    "log1p",
    {"highly_variable_genes": {"n_top_genes": 50}},
    "pca",
    {"kmeans": {"id": "coarse.1", "key_added": "a"}},
    {"kmeans": {"key_added": "b"}},
    {"kmeans": {"key_added": "c"}},
]


@pytest.fixture
def config(scpipe, counts_file):
    return scpipe.write_config({"input": counts_file, "output": "out.h5ad", "stages": STAGES})


def settings(*flags):
    return [word for flag in flags for word in ("--set", flag)]


def test_set_reaches_stages_and_sections(scpipe, config, tmp_path):
    flags = settings(
        "pca.n_comps=9",
        "stages.pca.n_comps=7",
        "hvg={n_top_genes: 40, subset: true}",
        "coarse.1.n_clusters=2",
        "kmeans_1.n_clusters=3",
        "kmeans_2.n_clusters=4",
        "qc_metrics.qc_vars.mt=^MT-",
        "qc_metrics.percent_top=[5, 10]",
        "output.x=counts",
        "input.shard_key=file",
    )
    scpipe.command("run", *flags, config, "--backend", "cpu")
    adata = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert adata.obsm["X_pca"].shape[1] == 7 and adata.n_vars == 40
    assert [adata.obs[key].nunique() for key in "abc"] == [2, 3, 4]
    assert {"pct_counts_mt", "pct_counts_none", "pct_counts_in_top_10_genes", "file"} < {*adata.obs}
    assert yaml.safe_load(adata.uns["scpipe"]["config"])["output"]["x"] == "counts"


def test_a_set_path_is_relative_to_the_working_folder(scpipe, counts_file, tmp_path):
    stage = {"annotate_obs": {"table": "absent.csv", "key": "batch"}}
    config = {"input": counts_file, "output": {"path": "a.h5ad"}, "stages": [stage]}
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    (folder / "t.csv").write_text("batch,dose\na,1\nb,2\nc,3\n")
    scpipe.run(config, *settings("output=b.h5ad", "annotate_obs.table=t.csv"), cwd=folder)
    assert (folder / "b.h5ad").exists() and not (tmp_path / "a.h5ad").exists()


def test_each_wrong_set_is_named_with_its_flag(scpipe, config):
    wrong = {
        "pca.n_comp=3": "did you mean 'n_comps'",
        "pca.n_comps=many": "must be a whole number",
        "pcx.n_comps=3": "did you mean 'pca'",
        "scale.max_value=3": "has no stage scale",
        "kmeans.n_clusters=3": "3 times; write coarse.1 (",
        "output.x=scaled": "did you mean 'unscaled'",
        "hvg.n_top_genes.x=3": "has no keys",
        "pca=3": "name an option",
        "pca.zero_center": "KEY=VALUE",
        "pca.mask_var=": "value is missing",
        "output.report=a #2.html": "quotes",
        "input.paths=*.h5ad": "quotes",
    }
    lines = scpipe.run(config, *settings(*wrong), status=2).log.splitlines()
    for flag, words in wrong.items():
        assert any(f"--set {flag}: " in line and words in line for line in lines), flag


def test_check_takes_the_same_flags(scpipe, config, tmp_path):
    log = scpipe.command("check", config, "--set", "pca.n_comps=9999", status=2).log
    assert "--set pca.n_comps=9999: " in log
    assert "3 ranks" in scpipe.command("check", config, "--ranks", 3).stdout
    assert not (tmp_path / "out.h5ad").exists()


def test_quiet_keeps_warnings_and_the_log_file_keeps_all(scpipe, config, tmp_path):
    for ranks in (1, 2):
        result = scpipe.run(config, "--quiet", "--log-file", "logs/run.log", ranks=ranks)
        assert "matches no gene" in result.log and " info " not in result.log
    scpipe.run(config, "--log-file", "logs/run.log", "--input", "absent", status=2)
    log = (tmp_path / "logs" / "run.log").read_text()
    assert log.count("done in") == 2 and re.search("error .*absent", log) and "\x1b" not in log


def test_the_log_file_harms_no_input_or_output(scpipe, config, counts_file, tmp_path):
    for path in (config, counts_file):
        before = path.read_bytes()
        scpipe.refuses(config, "other than an scpipe log", flags=["--log-file", path])
        assert path.read_bytes() == before
    scpipe.refuses(config, "also an output", flags=["--log-file", "out.h5ad"])
    assert not (tmp_path / "out.h5ad").exists()


def on_a_terminal(config, *flags, front=(), kind="xterm"):
    ours, theirs = pty.openpty()
    command = [str(word) for word in (*front, PROGRAM, "run", config, "--backend", "cpu", *flags)]
    env = os.environ | {"TERM": kind, "SCPIPE_PROGRESS_SECONDS": "0"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    written = b""
    with subprocess.Popen(command, env=env, **streams) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux's way to say that the other end is closed
            while piece := os.read(ours, 65536):
                written += piece
    os.close(ours)
    assert process.returncode == 0, written
    return re.sub("\x1b\\[[0-9;]*m", "", written.decode())


def final_screen(written):
    lines = []
    for row in written.split("\n"):
        line = ""
        for piece in row.split("\r"):
            text, erases, rest = piece.partition("\x1b[K")
            line = text + rest if erases else text + line[len(text) :]
        lines.append(line)
    return lines


def test_a_terminal_gets_a_bar_that_leaves_no_trace(config):
    written = on_a_terminal(config, "--log-level", "debug")
    assert re.search(r"\r\w+ \[[#.]{10,}\] +\d+%", written)
    assert re.search(r"a pass of [^\n]*\n\w+ \[[#.]+\]", written), "it is drawn again below a line"
    *lines, last = final_screen(written)
    assert last == "" and len(lines) > 10
    for line in lines:
        assert re.match(r"\d\d:\d\d:\d\d\.\d{3} \w+ ", line) and not re.search(r"\[[#.]+\]", line)


def test_elsewhere_progress_is_plain_lines(scpipe, config):
    line = r"\w+: \d+%, \d+ s left \({}[\d,]+ of [\d,]+ cells, [\d,]+ cells/s\)"
    for log, whose in (
        (scpipe.run(config, env={"SCPIPE_PROGRESS_SECONDS": 0}).log, ""),
        (on_a_terminal(config, kind="dumb"), ""),
        (on_a_terminal(config, front=mpirun(2)), "rank 0: "),
    ):
        assert re.search(line.format(whose), log) and "\x1b[K" not in log
    assert "%" not in on_a_terminal(config, "--quiet")
