"""Every way in which HDF5 may store an h5ad file's arrays, and the faults that they may have."""

import zlib

import h5py
import numpy as np
import pytest
from scipy import sparse
from support.counts import counts_of, make_counts
from support.launch import SANITIZED
from support.reading import assert_same_counts, assert_same_values, unchanged

COUNTS = make_counts(300, 120)
PARTS = ["X/data", "X/indices", "X/indptr"]
# ASan's shadow memory doesn't fit under a limit, so there its allocator is capped instead.
CAP = (
    ["env", "ASAN_OPTIONS=max_allocation_size_mb=4000"]
    if SANITIZED
    else ["prlimit", "--data=4000000000"]
)
CAPPED = {"wrapper": CAP, "timeout": 30}


def store(file, key, values=None, **options):
    """Writes a dataset again with other options or values."""
    if values is None and "shape" not in options:
        values = file[key][...]
        options.setdefault("dtype", file[key].dtype)
    attributes = dict(file[key].attrs)
    del file[key]
    file.create_dataset(key, data=values, **options).attrs.update(attributes)
    return file[key]


def copy_file(source, target, **options):
    with h5py.File(source) as old, h5py.File(target, "w", **options) as new:
        new.attrs.update(old.attrs)
        for key in old:
            old.copy(key, new)
    return target


@pytest.fixture
def path(tmp_path):
    return COUNTS.write(tmp_path / "in.h5ad")


@pytest.mark.parametrize(
    ("file_options", "options"),
    [
        ({}, {"chunks": (77,)}),
        ({}, {"chunks": (77,), "compression": "gzip", "shuffle": True}),
        ({}, {"chunks": (100,), "compression": "lzf"}),
        ({}, {"chunks": (7,), "compression": "lzf", "shuffle": True}),
        ({}, {"chunks": (100_000,), "maxshape": (None,), "compression": "gzip"}),
        ({"libver": ("v110", "v110")}, {"chunks": (77,), "compression": "gzip"}),
        ({"libver": ("v110", "v110")}, {"chunks": (77,), "maxshape": (None,)}),
        ({"userblock_size": 2048}, {}),
        ({"userblock_size": 512}, {"chunks": (77,), "compression": "gzip"}),
    ],
    ids=str,
)
def test_layouts_and_filters(scpipe, path, file_options, options):
    path = copy_file(path, path.with_name("copy.h5ad"), **file_options)
    with h5py.File(path, "r+", libver=file_options.get("libver")) as file:
        for key in [*PARTS, "obs/_index", "obs/age", "var/_index"]:
            store(file, key, **options)
    result = scpipe.run(unchanged(path)).read()
    assert_same_counts(result, COUNTS)
    assert list(result.obs["age"]) == list(COUNTS.obs["age"])


@pytest.mark.parametrize(
    ("data", "indices", "indptr", "options"),
    [
        ("i8", "u1", "u8", {}),
        ("u2", "i8", "i4", {"fletcher32": True, "shuffle": True, "compression": "gzip"}),
        ("f8", "f8", "f8", {"fletcher32": True}),
        ("f2", "i2", "u4", {}),
        (">f4", ">i4", ">i8", {"compression": "lzf"}),
        ("i4", "i4", "i8", {"scaleoffset": 0}),
    ],
    ids=str,
)
def test_number_types(scpipe, path, data, indices, indptr, options):
    with h5py.File(path, "r+") as file:
        for key, dtype in zip(PARTS, [data, indices, indptr], strict=True):
            store(file, key, dtype=dtype, **options)
    assert_same_counts(scpipe.run(unchanged(path)).read(), COUNTS)


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (37, 50)},
        {"chunks": (37, 120), "compression": "gzip"},
        {"chunks": (300, 1), "compression": "lzf", "shuffle": True},
        {"chunks": (37, 50), "maxshape": (300, None), "compression": "gzip"},
        {"chunks": (37, 50), "dtype": ">f8"},
    ],
    ids=str,
)
def test_dense_chunks(scpipe, tmp_path, options):
    path = COUNTS.write(tmp_path / "in.h5ad", "dense")
    with h5py.File(path, "r+", libver=("v110", "v110")) as file:
        store(file, "X", **options)
    assert_same_counts(scpipe.run(unchanged(path), ranks=2).read(), COUNTS)


@pytest.mark.parametrize("chunks", [(1100, 64), (1100, 2000)], ids=["tall", "large"])
def test_dense_chunks_that_a_reader_cannot_hold(scpipe, tmp_path, chunks):
    values = sparse.random(1200, 2000, density=0.01, random_state=0, data_rvs=np.ones)
    path = counts_of(values).write(tmp_path / "in.h5ad", "dense")
    with h5py.File(path, "r+") as file:
        store(file, "X", chunks=chunks, compression="gzip", compression_opts=1)
    assert_same_values(scpipe.run(unchanged(path)).read().X, values)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_unwritten_chunks_hold_the_fill_value(scpipe, tmp_path, compression):
    path = counts_of(np.ones((6, 4))).write(tmp_path / "in.h5ad", "dense")
    with h5py.File(path, "r+") as file:
        options = {"chunks": (2, 2), "fillvalue": 3, "compression": compression}
        matrix = store(file, "X", shape=(6, 4), dtype="f4", **options)
        matrix[4:, 2:] = 9
        expected = matrix[...]
    assert_same_values(scpipe.run(unchanged(path)).read().X, expected)


def test_a_chunk_that_skipped_its_filter(scpipe, path):
    with h5py.File(path, "r+") as file:
        data = store(file, "X/data", chunks=(100,), compression="gzip")
        data.id.write_direct_chunk((100,), COUNTS.X.data[100:200].tobytes(), filter_mask=1)
    assert_same_counts(scpipe.run(unchanged(path)).read(), COUNTS)


def test_compact_and_fixed_width_names(scpipe, path):
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    layout.set_layout(h5py.h5d.COMPACT)
    with h5py.File(path, "r+") as file:
        store(file, "var/_index", dcpl=layout)
        store(file, "obs/_index", COUNTS.obs.index.to_numpy().astype("S7"), compression="gzip")
    assert_same_counts(scpipe.run(unchanged(path)).read(), COUNTS)


def test_narrow_addresses(scpipe, tmp_path):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(4, 4)
    source = COUNTS.write(tmp_path / "in.h5ad")
    narrow = h5py.h5f.create(bytes(tmp_path / "narrow.h5ad"), fcpl=creation)
    with h5py.File(source) as old, h5py.File(narrow) as new:

        def rewrite(key, node):
            if isinstance(node, h5py.Dataset):
                new[key] = node[...]
            else:
                new.create_group(key).attrs.update(node.attrs)

        old.visititems(rewrite)
    assert_same_counts(scpipe.run(unchanged("narrow.h5ad")).read(), COUNTS)


def test_many_names_of_every_length(scpipe, tmp_path):
    counts = counts_of(np.ones((70_000, 1), "f4"))
    counts.obs.index = [f"{row}" + "é" * (row % 40) for row in range(70_000)]
    path = counts.write(tmp_path / "in.h5ad")
    assert_same_counts(scpipe.run(unchanged(path), ranks=2).read(), counts)


def test_a_missing_plugin_is_named(scpipe, path):
    with h5py.File(path, "r+") as file:
        size = COUNTS.X.nnz
        options = {"compression": 307, "allow_unknown_filter": True, "chunks": (size,)}
        store(file, "X/data", shape=(size,), dtype="f4", **options)
    no_plugins = {"HDF5_PLUGIN_PATH": path.parent}
    scpipe.refuses(unchanged(path), "in.h5ad", "bzip2", "HDF5_PLUGIN_PATH", env=no_plugins)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("fault", ["garbage", "short", "checksum"])
def test_a_damaged_chunk(scpipe, path, fault, ranks):
    options = {"fletcher32": True} if fault == "checksum" else {"compression": "gzip"}
    stored = {"garbage": b"x" * 50, "short": zlib.compress(bytes(40)), "checksum": b"x" * 404}
    with h5py.File(path, "r+") as file:
        data = store(file, "X/data", chunks=(100,), **options)
        data.id.write_direct_chunk((COUNTS.X.nnz // 100 * 100 - 100,), stored[fault])
    result = scpipe.refuses(unchanged(path), "in.h5ad is damaged", "X/data", ranks=ranks)
    assert not result.output.exists()


@pytest.mark.parametrize("offset", [0, 16])
def test_a_heap_of_text_with_a_run_of_zeros(scpipe, path, offset):
    stored = bytearray(path.read_bytes())
    start = stored.index(b"GCOL") + offset
    stored[start : start + 512] = bytes(512)
    path.write_bytes(stored)
    scpipe.refuses(unchanged(path), "in.h5ad is damaged")


@pytest.mark.parametrize(
    ("share", "word"), [(0, "empty"), (0.001, "truncated"), (0.9, "truncated")]
)
def test_a_truncated_file(scpipe, path, share, word):
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * share)])
    scpipe.refuses(unchanged(path), f"in.h5ad is {word}")


@pytest.mark.parametrize("keys", [["obs/_index"], ["var/_index"], ["X/data", "X/indices"]], ids=str)
def test_a_header_that_claims_too_much(scpipe, path, keys):
    with h5py.File(path, "r+") as file:
        for key in keys:
            store(file, key, shape=(10**11,), dtype=file[key].dtype, compression="gzip")
    scpipe.refuses(unchanged(path), "in.h5ad", keys[0], "claims", **CAPPED)


def test_a_name_beyond_the_limit(scpipe, tmp_path):
    counts = counts_of([[1, 2]])
    counts.var.index = ["a", "b" * 5000]
    scpipe.refuses(unchanged(counts.write(tmp_path / "in.h5ad")), "5000 bytes", "limit is 4096")


def reach_outside(file, key, way, folder):
    """Replaces `key` with the same values in another file."""
    values = file[key][...]
    del file[key]
    with h5py.File(folder / "other.h5", "w") as other:
        other["values"] = values
    if way == "external link":
        file[f"hidden/{key}"] = h5py.ExternalLink(folder / "other.h5", "values")
        file[key] = h5py.SoftLink(f"/hidden/{key}")
    elif way == "external storage":
        file.create_dataset(key, data=values, external=str(folder / "other.bin"))
    else:
        layout = h5py.VirtualLayout(values.shape, values.dtype)
        layout[...] = h5py.VirtualSource(folder / "other.h5", "values", values.shape)
        file.create_virtual_dataset(key, layout)


@pytest.mark.parametrize("way", ["external link", "external storage", "virtual dataset"])
def test_other_files_are_never_read(scpipe, path, way):
    with h5py.File(path, "r+") as file:
        file["uns/outside"] = np.arange(5)
        file["uns/inside"] = np.arange(5)
        file["obsm/outside"] = np.ones((300, 2))
        for key in ["obs/age", "uns/outside", "obsm/outside"]:
            reach_outside(file, key, way, path.parent)
    run = scpipe.run(unchanged(path))
    for word in ["obs/age", "uns/outside", "obsm/outside", way]:
        assert word in run.warnings
    result = run.read()
    assert "age" not in result.obs and "outside" not in {*result.uns, *result.obsm}
    assert list(result.uns["inside"]) == [0, 1, 2, 3, 4]

    with h5py.File(path, "r+") as file:
        reach_outside(file, "X/data", way, path.parent)
    scpipe.refuses(unchanged(path), "in.h5ad", "X/data", way)
