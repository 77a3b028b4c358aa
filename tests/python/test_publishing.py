"""A run's files reach the disk, and get their names together or not at all."""

import json

import anndata
import pytest
from support.counts import make_counts
from support.file_calls import build_library
from support.launch import SANITIZED

NAMES = ["bulk.h5ad", "cells.h5ad", "report.html", "summary.json"]
EARLIER = b"an earlier result"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if SANITIZED:
        pytest.skip("the sanitizer's library has to come first")
    return build_library(tmp_path_factory.mktemp("library"))


@pytest.fixture
def watched(tmp_path, library):
    def wrapper(**variables):
        variables |= {"LD_PRELOAD": library, "CALLS_FILE": tmp_path / "calls"}
        return ["env", *(f"{name}={value}" for name, value in variables.items())]

    return wrapper


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for name in NAMES:
        (folder / name).write_bytes(EARLIER)
    return folder


def four_files(source, **output):
    files = {"path": "out/cells.h5ad", "report": "out/report.html", "summary": "out/summary.json"}
    stages = [{"aggregate": {"by": "batch", "path": "out/bulk.h5ad"}}]
    return {"input": source, "output": files | output, "stages": stages}


def calls_in(tmp_path):
    return [tuple(line.split(" ", 2)) for line in (tmp_path / "calls").read_text().splitlines()]


def test_files_are_synced_before_they_are_named_and_their_folder_after(
    scpipe, tmp_path, counts_file, out, watched
):
    scpipe.run(four_files(counts_file), ranks=2, wrapper=watched())
    calls = calls_in(tmp_path)
    renames = [place for place, (_, call, _) in enumerate(calls) if call == "rename"]
    parts = [(rank, path) for rank, _, path in calls[: renames[0]] if path.endswith(".part")]
    assert len({path for _, path in parts}) == len(NAMES)
    assert {rank for rank, _ in parts} == {"0", "1"}
    assert ("0", "sync", str(out)) in calls[renames[-1] :]


def test_sync_can_be_switched_off(scpipe, tmp_path, counts_file, out, watched):
    scpipe.run(four_files(counts_file, sync=False), wrapper=watched())
    assert {call for _, call, _ in calls_in(tmp_path)} == {"rename"}


@pytest.mark.parametrize("file", range(len(NAMES)))
def test_a_disk_that_is_full_at_any_file_replaces_none(scpipe, counts_file, out, watched, file):
    wrapper = watched(DISK_IS_FULL_AT=f"/{file}.part")
    scpipe.refuses(four_files(counts_file), "No space left", status=1, wrapper=wrapper)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == dict.fromkeys(NAMES, EARLIER)


@pytest.mark.parametrize("move", range(2 * len(NAMES)))
def test_the_next_run_finishes_a_killed_runs_renames(scpipe, counts_file, out, watched, move):
    scpipe.run(four_files(counts_file), wrapper=watched(KILL_AT_MOVE=move), status=-9)
    assert len({path.read_bytes() == EARLIER for path in out.glob("[a-z]*")}) <= 1
    scpipe.run({"input": counts_file, "output": "out/other.h5ad"})
    assert sorted(path.name for path in out.iterdir()) == sorted([*NAMES, "other.h5ad"])
    assert anndata.read_h5ad(out / "cells.h5ad").n_obs == 800
    assert anndata.read_h5ad(out / "bulk.h5ad").n_obs == 3
    assert json.loads((out / "summary.json").read_bytes())
    assert b"</html>" in (out / "report.html").read_bytes()


def test_another_output_takes_the_other_files_along(scpipe, counts_file, out):
    config = four_files(counts_file, report="out/cells.html")
    scpipe.run(config, "--output", "out/second.h5ad")
    assert all((out / name).read_bytes() == EARLIER for name in NAMES)
    assert {path.name for path in out.iterdir()} - set(NAMES) == {
        "second.h5ad",
        "second.html",
        "second.summary.json",
        "second.bulk.h5ad",
    }


def test_no_output_replaces_no_file_of_an_earlier_one(scpipe, counts_file, out):
    scpipe.refuses(four_files(counts_file), "report.html", "--set", flags=["--output", "none"])
    (out / "cells.h5ad").unlink()
    scpipe.run(four_files(counts_file), "--output", "none")
    assert (out / "report.html").read_bytes() != EARLIER


def test_the_log_file_may_not_be_a_stages_file(scpipe, counts_file, out):
    scpipe.refuses(four_files(counts_file), "bulk.h5ad", flags=["--log-file", "out/bulk.h5ad"])
    assert (out / "bulk.h5ad").read_bytes() == EARLIER


@pytest.fixture
def samples(tmp_path):
    """Three files, each with clones of its own."""
    for name in "abc":
        counts = make_counts(40, 20)
        counts.obs.index = name + counts.obs.index
        counts.obs["clone"] = [f"{name}{cell // 4}" for cell in range(40)]
        counts.obs["clone"] = counts.obs["clone"].astype("category")
        counts.write(tmp_path / "in" / f"{name}.h5ad")
    return {"input": "in/*.h5ad", "output": "set/{shard}.h5ad"}


def test_a_removed_shards_output_leaves_the_set(scpipe, tmp_path, samples):
    scpipe.run(samples)
    earlier = (tmp_path / "set" / "b.h5ad").read_bytes()
    foreign = make_counts(5, 20).write(tmp_path / "set" / "foreign.h5ad")
    (tmp_path / "in" / "b.h5ad").unlink()
    assert "b.h5ad" in scpipe.run(samples).log
    assert sorted(path.stem for path in foreign.parent.glob("*.h5ad")) == ["a", "c", "foreign"]
    assert (tmp_path / "set" / ".b.h5ad.outdated").read_bytes() == earlier


def test_a_set_under_another_pattern_stays(scpipe, tmp_path, samples):
    scpipe.run(samples | {"output": "set/{shard}.strict.h5ad"})
    scpipe.run(samples)
    assert len(list((tmp_path / "set").glob("[abc].*h5ad"))) == 6


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_file_lists_its_own_categories(scpipe, tmp_path, samples, ranks):
    scpipe.run(samples, ranks=ranks)
    for name in "abc":
        got, want = (anndata.read_h5ad(tmp_path / at / f"{name}.h5ad").obs for at in ("set", "in"))
        assert list(got["clone"].cat.categories) == list(want["clone"].cat.categories)
        assert list(got["clone"]) == list(want["clone"])
