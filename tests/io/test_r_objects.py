"""Matrices and containers as R saves them. r_files/write_files.R wrote the files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from omitype import InputError, io

DIRECTORY = Path(__file__).parent / "r_files"
EXPECTED = pd.DataFrame(
    np.arange(1, 73).reshape(12, 6) / 4, [f"GSM{n}" for n in range(1, 13)], [f"ZNF{n}" for n in range(1, 7)]
)
SPARSE_CLASSES = ["dgCMatrix", "dgRMatrix", "dgTMatrix"]
CONTAINER_CLASSES = ["SummarizedExperiment", "ExpressionSet", "EList"]


@pytest.mark.parametrize(
    "stem", ["zstd", "dgeMatrix", "raw_vector", "tximport", "long", *SPARSE_CLASSES, *CONTAINER_CLASSES]
)
def test_r_object_gives_one_omic(stem, read_omic, assert_omic_equal):
    omic = read_omic(next(DIRECTORY.glob(f"{stem}.*")))
    assert_omic_equal(omic, EXPECTED)
    assert omic.matrix.is_sparse == (stem in SPARSE_CLASSES)


@pytest.mark.parametrize("stem", [*CONTAINER_CLASSES, "surv_column"])
def test_column_data_becomes_the_clinical_table(stem):
    endpoint = io.read(DIRECTORY / f"{stem}.rds").clinical.endpoints["os"]
    assert (endpoint.time["GSM3"], endpoint.event.sum()) == (3, 6)


def test_measurement_selects_an_assay_or_list_element(read_omic, assert_omic_equal):
    assert_omic_equal(read_omic(DIRECTORY / "SummarizedExperiment.rds", measurement="logcounts"), np.log(EXPECTED))
    assert_omic_equal(read_omic(DIRECTORY / "tximport.rds", measurement="abundance"), 2 * EXPECTED)
    with pytest.raises(InputError, match="no measurement 'tpm'"):
        io.read(DIRECTORY / "SummarizedExperiment.rds", measurement="tpm")


def test_alternative_experiments_become_omics(assert_omic_equal):
    assert_omic_equal(io.read(DIRECTORY / "SingleCellExperiment.rds")["adt"], 3 * EXPECTED)


def test_sample_map_applies_to_each_experiment(assert_omic_equal):
    cohort, patients = io.read(DIRECTORY / "MultiAssayExperiment.rds"), [f"P{n}" for n in range(1, 13)]
    assert_omic_equal(cohort["mrna"], EXPECTED.set_axis(patients))
    assert_omic_equal(cohort["protein"], EXPECTED.set_axis(patients[::-1]))
    assert cohort.clinical.endpoints["os"].time["P5"] == 5


def test_difftime_and_factor_columns_keep_their_meaning():
    clinical = io.read(DIRECTORY / "typed_clinical.rds").clinical
    assert clinical.endpoints["os"].unit == "weeks"
    assert clinical.table["arm"].tolist()[:2] == ["1", "2"]


def test_scientific_notation_ids_are_expanded():
    assert io.read(DIRECTORY / "scientific_ids.rds").samples[5] == "100000"
