"""Inputs, stores, models and results in a bucket."""

import json
import pickle
import threading
from itertools import count
from pathlib import Path

import anndata
import dask
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse
from storage.s3_servers import ACCESS_KEY, SECRET_KEY, format_error_response

from omitype import Cohort, InputError, io
from omitype.io.options import ReadOptions
from omitype.io.store import read_store
from omitype.pipeline.output import open_output_directory
from omitype.runtime import blockwise
from omitype.storage import paths
from omitype.storage.anndata_elements import open_element
from omitype.storage.object_store import StorageError
from omitype.storage.paths import parse_path
from omitype.storage.zarr_array import open_matrix

VALUES = np.random.default_rng(0).poisson(3, (30, 8)).astype(np.float32)
UNAVAILABLE = format_error_response(503, "SlowDown")


def upload_directory(source, target):
    paths.upload_files(source, target, paths.list_files(source))


def read_values(path):
    return read_store(parse_path(str(path)), "", ReadOptions()).tables[0].matrix.by_rows().compute()


def publish_results(out, content, file_names):
    with open_output_directory(str(out), "run") as output:
        for name in file_names:
            paths.write_file(output.staged / name, content.encode())
        output.publish({"content": content})


def read_results(out):
    """Return the one content that all files have, or None without a summary."""
    if not (out / "summary.json").is_file():
        return None
    summary = json.loads((out / "summary.json").read_bytes())
    names = {name for name in out.list_objects() if not name.startswith(".")} - {"summary.json"}
    assert names == set(summary["files"])
    assert {(out / name).read_bytes().decode() for name in names} == {summary["content"]}
    return summary["content"]


def iter_write_interruptions(proxy, write):
    """Run `write` with the server lost from its first, second, … modifying request on, until it succeeds."""
    for allowed_count in count():
        write_count = 0

        def intercept(request_line, allowed_count=allowed_count):
            nonlocal write_count
            write_count += not request_line.startswith(("GET", "HEAD"))
            return format_error_response(400, "Lost") if write_count > allowed_count else None

        proxy.intercept = intercept
        try:
            write()
            return
        except InputError:
            pass
        finally:
            proxy.intercept = lambda request_line: None
        yield


@pytest.mark.parametrize("location", ["s3://cohorts/a//b/", Path("s3://cohorts/a/b"), "S3://cohorts/a/b"])
def test_an_address_is_never_a_local_path(location, monkeypatch):
    assert str(parse_path(location)) == "s3://cohorts/a/b"
    monkeypatch.setattr(paths, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"omitype\[cloud\]"):
        parse_path(location)


@pytest.mark.parametrize("location", ["s3://key:hunter2@cohorts/a", "az://cohorts/a?sig=hunter2", "ftp://hunter2/a"])
def test_a_rejected_address_is_not_echoed(location):
    with pytest.raises(InputError) as error:
        parse_path(location)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("layout", [{"compressors": None}, {}, {"shards": (14, 6)}, {"zarr_format": 2}])
def test_zarr_array_is_read_in_place(prefix, tmp_path, layout):
    zarr.create_array(tmp_path, data=VALUES, chunks=(7, 3), **layout)
    upload_directory(tmp_path, prefix)
    pickled = pickle.dumps(open_matrix(prefix))
    assert SECRET_KEY.encode() not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled)[5:, 2:7], VALUES[5:, 2:7])


def test_chunks_are_downloaded_once_unless_the_cache_is_full(prefix, proxy, tmp_path):
    zarr.create_array(tmp_path, data=VALUES, chunks=(10, 8))
    upload_directory(tmp_path, prefix)
    for cache_size, expected_request_count in (("1MB", 3), ("0B", 6)):
        source, requests = open_matrix(parse_path(str(prefix))), []
        proxy.intercept = requests.append
        with dask.config.set({"omitype.cache-size": cache_size}):
            for _ in range(2):
                np.testing.assert_array_equal(source[:, :], VALUES)
        assert len(requests) == expected_request_count


def test_local_threads_request_neighboring_blocks_in_advance(prefix, proxy, tmp_path):
    zarr.create_array(tmp_path, data=VALUES, chunks=(10, 8))
    upload_directory(tmp_path, prefix)
    source, barrier = open_matrix(prefix), threading.Barrier(3, timeout=30)

    def wait_for_all_requests(request_line):
        barrier.wait()

    proxy.intercept = wait_for_all_requests
    np.testing.assert_array_equal(blockwise.run_tasks([lambda: source[:10, :]], "Reading")[0], VALUES[:10])
    assert not barrier.broken


def test_sparse_anndata_is_read_in_place(prefix, tmp_path):
    anndata.AnnData(sparse.csc_array(VALUES)).write_zarr(tmp_path / "x")
    upload_directory(tmp_path / "x", prefix)
    np.testing.assert_array_equal(open_element(prefix, "X")[:, 2:5].toarray(), VALUES[:, 2:5])


def test_an_interrupted_write_leaves_the_earlier_store(prefix, proxy):
    next(iter_write_interruptions(proxy, lambda: io.write_store(Cohort({"x": VALUES}), prefix)))
    io.write_store(Cohort({"x": VALUES}), prefix)
    object_count, offsets = len(prefix.list_objects()), []
    for _ in iter_write_interruptions(proxy, lambda: io.write_store(Cohort({"x": VALUES + 1}), prefix)):
        offsets.append(np.unique(read_values(prefix) - VALUES).item())
    assert offsets == sorted(offsets)
    assert set(offsets) == {0, 1}
    assert len(prefix.list_objects()) == object_count + 1  # the root's pointer, and nothing left over


def test_only_a_store_is_replaced(prefix):
    (prefix / "notes.txt").write_bytes(b"mine")
    with pytest.raises(InputError, match="Choose another path"):
        io.write_store(Cohort({"x": VALUES}), prefix)
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        publish_results(prefix, "new", ["labels.csv"])
    assert list(prefix.list_objects()) == ["notes.txt"]


def test_interrupted_results_are_never_mixed(prefix, proxy):
    states = []
    publish_results(prefix, "old", ["labels.csv", "report.html"])
    for _ in iter_write_interruptions(proxy, lambda: publish_results(prefix, "new", ["labels.csv"])):
        state = read_results(prefix)
        with open_output_directory(str(prefix), "run"):
            states.append((state, read_results(prefix)))
        if state != "old":
            publish_results(prefix, "old", ["labels.csv", "report.html"])
    assert set(states) == {("old", "old"), ("old", "new"), (None, "new"), ("new", "new")}
    assert sorted(prefix.list_objects()) == ["labels.csv", "summary.json"]


def test_the_later_of_two_writers_publishes(prefix):
    with open_output_directory(str(prefix), "run") as first:
        first.write_labels(pd.DataFrame({"subtype": [1]}))
        publish_results(prefix, "second", ["labels.csv"])
        with pytest.raises(InputError, match="Another omitype"):
            first.publish({})
    assert read_results(prefix) == "second"


@pytest.mark.parametrize("response", [UNAVAILABLE, b""], ids=["503", "restart"])
def test_transient_failures_are_retried(prefix, proxy, response):
    request_numbers = count()
    proxy.intercept = lambda request_line: response if next(request_numbers) % 9 < 2 else None
    io.write_store(Cohort({"x": VALUES}), prefix)
    np.testing.assert_array_equal(read_values(prefix), VALUES)


def test_a_lasting_failure_is_not_reported_as_damage(prefix, proxy, tmp_path):
    zarr.create_array(tmp_path, data=VALUES, chunks=(7, 3), shards=(14, 6))
    upload_directory(tmp_path, prefix)
    source = open_matrix(prefix)
    proxy.intercept = lambda request_line: UNAVAILABLE
    with dask.config.set({"omitype.storage-timeout": "100ms"}):
        for read in (lambda: source[:, :], lambda: read_values(prefix)):
            with pytest.raises(StorageError, match="503"):
                read()


def test_a_missing_bucket(proxy):
    with pytest.raises(InputError, match="bucket does not exist"):
        publish_results("s3://absent/results", "new", ["labels.csv"])


def test_a_refused_key_is_not_quoted(prefix, proxy):
    detail = f"<AWSAccessKeyId>{ACCESS_KEY}</AWSAccessKeyId>"
    proxy.intercept = lambda request_line: format_error_response(403, "InvalidAccessKeyId", detail)
    for access in (prefix.check_access, prefix.read_bytes, lambda: open_matrix(prefix)):
        with pytest.raises(InputError, match="access was denied") as error:
            access()
        assert ACCESS_KEY not in str(error.value)
        assert error.value.__suppress_context__


def test_absent_credentials_cause_no_request(prefix, proxy, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    proxy.intercept = (requests := []).append
    with pytest.raises(InputError, match="no credentials"):
        prefix.check_access()
    assert requests == []
