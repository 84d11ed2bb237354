"""One omic from long tables, sample files, parts and sibling files."""

import gzip
import zipfile
from functools import partial

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr
from scipy import sparse

from omitype import InputError, io
from omitype.io import limits
from omitype.io.formats import parquet


def melt(frame):
    return frame.rename_axis(columns="gene").stack().rename("value").reset_index()


LONG_LAYOUTS = {
    "three columns": lambda table: table,
    "sorted by feature": lambda table: table.sort_values(
        "gene", key=lambda genes: genes.str[3:].astype(int), kind="stable"
    ),
    "unknown headers": lambda table: table.set_axis(["Who", "What", "Amount"], axis=1),
    "quality columns": lambda table: table.rename(columns={"value": "NPX"}).assign(LOD=0.5, PlateID="a", QC="PASS"),
    "a repeated line": lambda table: pd.concat([table, table[3:4]]),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("layout", LONG_LAYOUTS)
def test_long_table_is_pivoted(layout, suffix, expression, tmp_path, read_omic, assert_omic_equal, monkeypatch):
    monkeypatch.setattr(parquet, "LONG_BATCH_ROWS", 250)
    expression.iloc[5, 7] = np.nan
    getattr(LONG_LAYOUTS[layout](melt(expression)), f"to_{suffix}")(tmp_path / f"x.{suffix}", index=False)
    assert_omic_equal(read_omic(tmp_path / f"x.{suffix}"), expression)


def test_long_table_with_decimal_commas_and_blank_lines(expression, write_file, read_omic, assert_omic_equal):
    text = melt(expression).to_csv(sep=";", decimal=",", index=False) + ";;\n  \nTotal;;5\n"
    assert_omic_equal(read_omic(write_file("x.csv", text)), expression)


def test_long_table_with_conflicting_values_is_rejected(expression, write_file):
    table = melt(expression)
    with pytest.raises(InputError, match=r"\('P000', 'ZNF3'\) has several values"):
        io.read(write_file("x.csv", pd.concat([table, table[3:4].assign(value=0)]).to_csv(index=False)))


def test_matrix_with_category_column_is_not_pivoted(expression, write_file, read_omic, assert_omic_equal):
    narrow = expression.iloc[:, :3]
    assert_omic_equal(read_omic(write_file("x.csv", narrow.assign(gene=["TP53", "MYC"] * 15).to_csv())), narrow)


SAMPLE_FILE_LAYOUTS = {
    "{}.counts.txt": lambda values: values.to_csv(sep="\t", header=False) + "__no_feature\t900\n",
    "{}/quant.sf": lambda values: pd.DataFrame(
        {"Length": 900, "EffectiveLength": 800.5, "TPM": 2 * values, "NumReads": values}
    ).to_csv(sep="\t", index_label="Name"),
    "{}.genes.results": lambda values: pd.DataFrame(
        {"transcript_id(s)": "a,b", "expected_count": values, "FPKM": 1}
    ).to_csv(sep="\t", index_label="gene_id"),
    "{}_featurecounts.txt": lambda values: (
        "# Program\n"
        + pd.DataFrame({"Chr": "1", "Length": 5, f"{values.name}.bam": values}).to_csv(sep="\t", index_label="Geneid")
    ),
}


@pytest.mark.parametrize("template", SAMPLE_FILE_LAYOUTS)
def test_sample_files_are_stacked(template, expression, write_file, tmp_path, read_omic, assert_omic_equal):
    expression = expression[:5]
    paths = [
        write_file("counts/" + template.format(sample), SAMPLE_FILE_LAYOUTS[template](values))
        for sample, values in expression.iterrows()
    ]
    assert_omic_equal(read_omic(tmp_path / "counts"), expression)
    assert_omic_equal(io.read(*paths)["counts"], expression)


def test_sibling_files_give_one_measurement(expression, write_file, tmp_path, assert_omic_equal):
    for name, factor in {
        "gene_counts": 1,
        "gene_counts_scaled": 2,
        "gene_tpm": 3,
        "gene_lengths": 4,
        "cnv_log2": 5,
    }.items():
        write_file(f"{name}.csv", (factor * expression).to_csv())
    cohort = io.read(tmp_path)
    assert list(cohort) == ["cnv_log2", "gene"]
    assert_omic_equal(cohort["gene"], expression)
    assert_omic_equal(io.read(tmp_path, measurement={"gene": "tpm"})["gene"], 3 * expression)
    assert list(io.read(f"a={tmp_path}/gene_counts.csv", f"b={tmp_path}/gene_tpm.csv")) == ["a", "b"]


def test_copy_under_unknown_name_is_reported(expression, write_file, tmp_path):
    write_file("first.csv", expression.to_csv())
    write_file("second.csv", (2**expression).to_csv())
    write_file("third.csv", expression.sample(frac=1, random_state=0).set_axis(expression.index).to_csv())
    codes = {name: [diagnostic.code for diagnostic in omic.diagnostics] for name, omic in io.read(tmp_path).items()}
    assert codes == {"first": [], "second": ["repeated_assay"], "third": []}


@pytest.mark.parametrize(("prefix", "name"), [("mrna=", "mrna"), ("", "array")])
def test_platforms_are_stacked_on_shared_features(prefix, name, expression, write_file, assert_omic_equal):
    first = write_file("array1.csv", expression.iloc[:12, :55].to_csv())
    second = write_file("array2.csv", expression.iloc[12:, :4:-1].T.rename_axis("gene").to_csv())
    omic = io.read(f"{prefix}{second}", f"{prefix}{first}")[name]
    assert_omic_equal(omic, expression.iloc[:, 5:55])
    assert omic.source_files.value_counts().to_dict() == {str(second): 18, str(first): 12}


def test_parquet_dataset_is_one_omic(expression, tmp_path, read_omic, assert_omic_equal):
    (tmp_path / "mrna").mkdir()
    for index in range(15):
        expression[2 * index : 2 * index + 2].to_parquet(tmp_path / f"mrna/part.{index}.parquet")
    assert_omic_equal(read_omic(tmp_path / "mrna"), expression)


def test_parquet_range_index_holds_ids(expression, tmp_path, read_omic, assert_omic_equal):
    counts = (1_000 * expression).astype(int).set_axis(pd.RangeIndex(1, 31, name="sample"))
    counts.to_parquet(tmp_path / "x.parquet")
    assert_omic_equal(read_omic(tmp_path / "x.parquet"), counts.rename(str))


@pytest.mark.parametrize("container", ["mtx", "hdf5"])
def test_cell_ranger_matrix_stays_sparse(container, expression, write_file, tmp_path, assert_omic_equal):
    counts = expression.where(expression > 9, 0).round()
    matrix, types = sparse.csc_array(counts.T), ["Gene Expression"] * 50 + ["Antibody Capture"] * 10
    if container == "mtx":
        scipy.io.mmwrite(tmp_path / "matrix.mtx", matrix)
        write_file("barcodes.tsv", "\n".join(counts.index))
        write_file(
            "features.tsv.gz",
            gzip.compress(
                pd.DataFrame({"symbol": "S", "type": types}, counts.columns).to_csv(sep="\t", header=False).encode()
            ),
        )
    else:
        with h5py.File(tmp_path / "x.h5", "w") as file:
            members = {
                "data": matrix.data,
                "indices": matrix.indices,
                "indptr": matrix.indptr,
                "shape": matrix.shape,
                "barcodes": list(counts.index),
            }
            members |= {"features/id": list(counts), "features/name": list(counts), "features/feature_type": types}
            for key, values in members.items():
                file[f"matrix/{key}"] = values
    cohort = io.read(tmp_path)
    assert_omic_equal(cohort["gene_expression"], counts.iloc[:, :50])
    assert_omic_equal(cohort["antibody_capture"], counts.iloc[:, 50:])
    assert cohort["gene_expression"].matrix.is_sparse


def test_truncated_matrix_market_is_rejected(write_file, tmp_path):
    write_file("matrix.mtx", "%%MatrixMarket matrix coordinate integer general\n2 2 3\n1 1 5\n2 2 1\n")
    write_file("barcodes.tsv", "a\nb\n")
    write_file("genes.tsv", "g\nh\n")
    with pytest.raises(InputError, match="declares 3 entries and holds 2"):
        io.read(tmp_path)


def test_zarr_dimension_names_and_packed_values(frame, tmp_path, read_omic, assert_omic_equal):
    zarr.create_array(tmp_path / "bare.zarr", data=frame.T.to_numpy().copy(), dimension_names=("feature", "sample"))
    assert read_omic(tmp_path / "bare.zarr").shape == frame.shape
    group = zarr.create_group(tmp_path / "x.zarr")
    packed = (100 * frame).round().fillna(-9_999_999).to_numpy(np.int32)
    group.create_array(
        "mrna",
        data=packed,
        dimension_names=("sample", "gene"),
        attributes={"scale_factor": 0.01, "_FillValue": -9_999_999},
    )
    for name, ids in zip(("sample", "gene"), frame.axes, strict=True):
        group.create_array(name, shape=ids.shape, dtype=str)[:] = list(ids)
    assert_omic_equal(io.read(tmp_path / "x.zarr")["mrna"], frame)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "csv.gz"])
def test_compressed_container(suffix, frame, tmp_path, write_file, read_omic, assert_omic_equal):
    {"parquet": frame.to_parquet, "xlsx": frame.to_excel, "csv.gz": frame.to_csv}[suffix](tmp_path / f"x.{suffix}")
    assert_omic_equal(
        read_omic(write_file(f"x.{suffix}.gz", gzip.compress((tmp_path / f"x.{suffix}").read_bytes()))), frame
    )


def test_archive_nesting_limit(frame, write_file, tmp_path):
    path = write_file("mrna.csv", frame.to_csv())
    for depth in range(limits.MAX_NESTING_DEPTH + 1):
        with zipfile.ZipFile(tmp_path / f"{depth}.zip", "w") as archive:
            archive.write(path, path.name)
        path = tmp_path / f"{depth}.zip"
    assert io.read(tmp_path / f"{limits.MAX_NESTING_DEPTH - 1}.zip").samples.size == len(frame)
    with pytest.raises(InputError, match="nested deeper than the limit"):
        io.read(path)


def test_typed_excel_cells(frame, tmp_path, read_omic, assert_omic_equal):
    ambiguous = frame.fillna(0).map(lambda value: 1.125 if value > 0 else 2)
    with pd.ExcelWriter(tmp_path / "x.xlsx") as workbook:
        ambiguous.to_excel(workbook)
        workbook.sheets["Sheet1"]["BZ1048576"].number_format = "0.0"
    for read in (read_omic, partial(read_omic, decimal="comma")):
        assert_omic_equal(read(tmp_path / "x.xlsx"), ambiguous)


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_boolean_calls(suffix, frame, tmp_path, read_omic, assert_omic_equal):
    calls = frame > 0
    (calls.to_excel if suffix == "xlsx" else calls.to_csv)(tmp_path / f"x.{suffix}")
    assert_omic_equal(read_omic(tmp_path / f"x.{suffix}"), calls)


def test_omics_of_one_sample_are_not_sample_files(expression, write_file):
    paths = [
        write_file(f"{name}.csv", expression[:1].T.rename_axis("gene").to_csv()) for name in ("cnv", "mrna", "protein")
    ]
    assert {name: omic.shape for name, omic in io.read(*paths).items()} == dict.fromkeys(
        ("cnv", "mrna", "protein"), (1, 60)
    )
