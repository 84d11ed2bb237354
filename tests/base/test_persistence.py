import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted_cohorts import compute_ari

import omitype
from omitype import InputError
from omitype.base.estimator import Estimator
from omitype.base.partition import Partition
from omitype.numeric.kmeans import run_kmeans

RELEASED = Path(__file__).parent / "released"


@dataclass(eq=False, kw_only=True)
class FirstOmicKMeans(Estimator):
    start_count: int = 10

    def _fit_partition(self, views, n_samples):
        labels, rng = np.full(n_samples, -1), np.random.default_rng(self.seed)
        labels[views[0].sample_indices] = run_kmeans(views[0].scores, self.n_clusters, rng, self.start_count)
        return Partition(labels)


def test_saved_model_predicts_the_same_and_holds_no_sample_id(model, split, tmp_path):
    model.save(tmp_path / "model.zarr")
    loaded = omitype.load(tmp_path / "model.zarr")
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.assign(split.test).table, model.assign(split.test).table)
    pd.testing.assert_frame_equal(loaded.transform(split.test), model.transform(split.test))
    assert not any(b"s000001" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize(("root", "base"), [("results/model.zarr", "."), ("results", "."), (".", "results")])
def test_zipped_model_opens(split, tmp_path, root, base):
    model = omitype.NEMO(3).fit(split.train)
    model.save(tmp_path / "results" / "model.zarr")
    archive = shutil.make_archive(tmp_path / "archive", "zip", tmp_path / root, base)
    pd.testing.assert_series_equal(omitype.load(archive).predict(split.test), model.predict(split.test))


def test_own_method_loads_with_and_without_its_class(split, tmp_path):
    model = FirstOmicKMeans(3, start_count=4).fit(split.train)
    model.save(path := tmp_path / "model.zarr")
    assert repr(omitype.load(path)) == "FirstOmicKMeans(n_clusters=3, start_count=4)"
    split.test["a"].to_csv(table_path := tmp_path / "a.csv")
    script = f"import omitype; print(*omitype.load({str(path)!r}).predict(omitype.read({str(table_path)!r})))"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert list(map(int, output.split())) == model.predict({"a": split.test["a"]}).tolist()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.zarr")), ids=lambda path: path.stem)
def test_released_model_predicts_as_before(path):
    samples, model = pd.read_csv(RELEASED / "samples.csv", index_col=0), omitype.load(path)
    truth, table = samples.pop("truth"), model.assign({"a": samples}).table
    expected = pd.read_csv(RELEASED / "predictions.csv", index_col=["model", "sample"]).loc[path.stem]
    pd.testing.assert_frame_equal(table, expected, atol=1e-4)
    assert compute_ari(truth, table["subtype"]) == 1
    assert model.transform({"a": samples}).notna().all(axis=None)


def test_newer_or_damaged_model_is_refused(model, tmp_path):
    model.save(path := tmp_path / "model.zarr")
    shutil.rmtree(next(path.glob("*basis")) / "c")
    with pytest.raises(InputError, match="damaged"):
        omitype.load(path)
    metadata = json.loads((path / "zarr.json").read_text())
    metadata["attributes"]["omitype"]["version"] += 1
    (path / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="newer omitype"):
        omitype.load(path)


def test_file_that_is_no_model_is_refused(tmp_path):
    (path := tmp_path / "labels.csv").write_text("sample,subtype\n")
    with pytest.raises(InputError, match="omitype model"):
        omitype.load(path)
