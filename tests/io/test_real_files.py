"""Files as the portals and tools wrote them, each checked against a reading of its own by another library."""

import gzip
import io as stdlib_io
import tarfile

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
from rdata.parser import RObject
from rdata.parser._parser import EnvironmentValue
from shared_data import get_shared_path

from omitype import InputError, io


def get_format_path(name):
    return get_shared_path(f"data/formats/{name}")


@pytest.mark.parametrize(
    ("name", "shape", "layout", "annotations"),
    [
        ("cbioportal_data_expression_median.txt", (526, 6), {}, 1),
        ("cbioportal_data_methylation_hm27.txt", (311, 8), {}, 1),
        ("Leukemia_hgu95av2.trim.gct", (48, 9020), {"skiprows": 2}, 1),
        ("modzs_n25x50.gct", (25, 50), {"skiprows": [0, 1, 3]}, 5),
        ("r_write_table_aml_mirna", (188, 705), {"sep": " "}, 0),
    ],
)
def test_text_matrices(name, shape, layout, annotations, read_omic, assert_omic_equal):
    omic = read_omic(get_format_path(name))
    assert omic.shape == shape
    assert_omic_equal(
        omic, pd.read_csv(get_format_path(name), index_col=0, **{"sep": "\t"} | layout).iloc[:, annotations:].T
    )


def test_geo(assert_omic_equal):
    path = get_format_path("GSE51280_series_matrix.txt.gz")
    cohort = io.read(path)
    text = stdlib_io.StringIO(gzip.decompress(path.read_bytes()).decode())
    assert_omic_equal(cohort["GSE51280_series_matrix"], pd.read_table(text, comment="!", index_col=0).rename(str).T)
    assert cohort.clinical.table.loc["GSM1241792", ["pam50_call", "age"]].tolist() == ["Her2", 58]


def test_r_list(assert_omic_equal):
    cohort = io.read(get_format_path("brca_list_of_matrices.rds"))
    assert list(cohort) == ["mirna", "mrna", "protein"]
    for name, omic in cohort.items():
        assert_omic_equal(omic, pd.read_csv(get_shared_path(f"data/cohorts/mixomics_brca/{name}.csv.gz"), index_col=0))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_r_workspace_with_training_and_test_sets(assert_omic_equal):
    cohort, parts = (
        io.read(get_format_path("breast.TCGA.rda")),
        rdata.read_rda(get_format_path("breast.TCGA.rda"))["breast.TCGA"],
    )
    assert [omic.shape for omic in cohort.values()] == [(220, 184), (220, 200), (150, 142)]
    for name, omic in cohort.items():
        assert_omic_equal(omic, pd.concat(part[name].to_pandas() for part in parts.values() if name in part))


@pytest.mark.filterwarnings("ignore")
def test_legacy_anndata_file(read_omic, assert_omic_equal):
    assert_omic_equal(
        read_omic(get_format_path("10x_pbmc68k_reduced.h5ad")),
        anndata.read_h5ad(get_format_path("10x_pbmc68k_reduced.h5ad")).to_df(),
    )


def test_mudata():
    cohort = io.read(get_format_path("mdata_axis0_v0.4.1.h5mu"))
    assert list(cohort.samples) == [f"obs_{n}" for n in range(100)]
    with h5py.File(get_format_path("mdata_axis0_v0.4.1.h5mu")) as file:
        for name, width in (("mod1", 20), ("mod2", 30)):
            np.testing.assert_array_equal(cohort[name].to_frame(), file[f"mod/{name}/X"][:])
            assert list(cohort[name].features) == [f"{name}_var_{n}" for n in range(width)]


@pytest.mark.parametrize(
    ("name", "layout", "time", "status", "unit", "patients"),
    [
        ("cbioportal_data_clinical_patients.txt", {"skiprows": 4}, "OS_MONTHS", "OS_STATUS", "months", 808),
        ("xena_laml_clinicalMatrix.tsv", {}, "_OS", "_OS_IND", "days", 185),
        ("tcga_laml_annot.tsv", {}, "days_to_last_followup", "Overall_Survival_Status", "days", 188),
        ("r_write_table_aml_survival", {}, "Survival", "Death", None, 187),
    ],
)
def test_clinical_files(name, layout, time, status, unit, patients):
    expected = pd.read_table(get_format_path(name), index_col=0, na_values=["[Not Available]", "-Inf"], **layout)
    expected = expected[[time, status]].dropna().sort_index()
    expected = expected[~expected.index.str.replace(r"^(TCGA-..-....).*", r"\1", regex=True).duplicated()]
    survival = io.read_clinical(get_format_path(name)).endpoints["os"]
    assert (len(survival.time), survival.unit) == (patients, unit)
    assert survival.time.to_dict() == expected[time].to_dict()
    assert survival.event.to_dict() == expected[status].astype(str).str.startswith("1").to_dict()
    with pytest.raises(InputError, match="Give it as `clinical`"):
        io.read(get_format_path(name))


def test_cbioportal_patients_are_joined_through_the_sample_table():
    tables = [get_format_path(f"cbioportal_data_clinical_{level}.txt") for level in ("patients", "samples")]
    table = io.read(get_format_path("cbioportal_data_expression_median.txt"), clinical=tables).clinical.table
    assert table.loc["TCGA-A1-A0SK-01", ["SUBTYPE", "OS_MONTHS"]].tolist() == ["basal-like", 31.77]
    assert io.read_clinical(tables[1]).table.shape == (845, 2)


def test_repaired_r_names_match_barcodes():
    cohort = io.read(get_format_path("r_write_table_aml_mirna"), clinical=get_format_path("r_write_table_aml_survival"))
    assert cohort.clinical.table.loc["TCGA.AB.2802.03"].tolist() == [365, 1]


def test_mutations_and_gene_sets():
    expected = pd.read_table(get_format_path("tcga_laml.maf.gz"))
    mutations = io.read_mutations(get_format_path("tcga_laml.maf.gz"))
    assert set(mutations["sample"]) == set(expected["Tumor_Sample_Barcode"])
    assert mutations.loc[mutations["gene"] == "FLT3", "sample"].nunique() == 52
    hallmarks = io.read_gene_sets(get_format_path("h.all.v7.0.symbols.gmt"))
    assert (len(hallmarks), len(hallmarks["HALLMARK_HYPOXIA"])) == (50, 200)
    assert len(io.read_gene_sets(get_format_path("ReactomePathways.gmt"))) == 2546


@pytest.mark.parametrize(
    ("name", "shape", "sample_pattern"),
    [
        ("maxquant_proteinGroups.txt", (9, 463), "^LFQ intensity (.*)"),
        ("fragpipe_combined_protein.tsv", (9, 453), "(.*) MaxLFQ Intensity$"),
        ("diann_pg_matrix.tsv", (6, 12_261), "(.*mzML)"),
        ("gistic_all_lesions.conf_99.txt", (191, 16), "(TCGA.*)"),
    ],
)
def test_exports_with_annotation_columns(name, shape, sample_pattern, read_omic, assert_omic_equal):
    table = pd.read_table(get_format_path(name), index_col=0).filter(regex=sample_pattern)
    expected = table.set_axis(table.columns.str.extract(sample_pattern)[0], axis=1).T
    expected = expected.loc[:, ~expected.columns.str.endswith("CN values")].rename(columns=str.strip)
    assert expected.shape == shape
    assert_omic_equal(read_omic(get_format_path(name)), expected)


def test_microbiome_abundances(read_omic, assert_omic_equal):
    path = get_format_path("microbiome_genera.tsv")
    assert_omic_equal(read_omic(path), pd.read_table(path, index_col=0))


def test_olink_exports(read_omic, assert_omic_equal):
    table = pd.read_csv(get_format_path("olink_npx_long.csv"), sep=";")
    expected = table.pivot(index="SampleID", columns="OlinkID", values="NPX").loc[
        table["SampleID"].unique(), table["OlinkID"].unique()
    ]
    assert_omic_equal(read_omic(get_format_path("olink_npx_long.csv")), expected)
    sheet = pd.read_excel(get_format_path("olink_npx_wide.xlsx"), header=5, index_col=0, engine="calamine")
    expected = sheet.filter(regex=r"^OID").loc[sheet.index.str.fullmatch(r"[AB]\d+", na=False)]
    assert expected.shape == (156, 184)
    assert_omic_equal(read_omic(get_format_path("olink_npx_wide.xlsx")), expected)


def test_somascan_export(read_omic, assert_omic_equal):
    path = get_format_path("somascan.adat")
    rows = [line.split("\t") for line in path.read_text().partition("^TABLE_BEGIN\n")[2].splitlines()]
    samples = [row for row in rows if row[7] == "Sample"]
    expected = pd.DataFrame([row[35:] for row in samples], [row[6] for row in samples], rows[0][35:]).astype(float)
    assert expected.shape == (9, 5_284)
    assert_omic_equal(read_omic(path), expected)


def test_metabolomics_workbooks(read_omic, assert_omic_equal):
    path = get_format_path("metabolon_v2.xlsx")
    assert_omic_equal(read_omic(path), pd.read_excel(path, "Batch-normalized Data", index_col=0, engine="calamine"))
    path = get_format_path("nightingale_v1.xlsx")
    sheet = pd.read_excel(path, "Results", header=10, index_col=2, engine="calamine")
    assert_omic_equal(read_omic(path), sheet.iloc[4:, 2:])


def find_r_matrices(node, shape, visited):
    """Yield each real matrix of this shape in a parsed R file, without using the slots that lead to it."""
    if id(node) in visited or not isinstance(node, RObject | EnvironmentValue | list | tuple):
        return
    visited.add(id(node))
    if isinstance(node, RObject) and node.info.type.name == "REAL" and node.value.size == np.prod(shape):
        yield node.value.reshape(shape)
    for child in node if isinstance(node, list | tuple) else vars(node).values():
        yield from find_r_matrices(child, shape, visited)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_multi_assay_experiment():
    path = get_format_path("multi_assay_experiment.RData")
    cohort, root = io.read(path), rdata.parser.parse_file(path).object
    shapes = {
        "Mutations": (90, 97),
        "RNASeq2GeneNorm": (79, 198),
        "RPPAArray": (46, 33),
        "gistict": (90, 198),
        "miRNASeqGene": (80, 471),
    }
    assert {name: omic.shape for name, omic in cohort.items()} == shapes
    for name, omic in cohort.items():
        np.testing.assert_allclose(omic.to_frame(), next(find_r_matrices(root, shapes[name], set())), rtol=2e-7)
    endpoint = cohort.clinical.endpoints["os"]
    assert (len(endpoint.time), endpoint.event.sum(), endpoint.time["TCGA-OR-A5J1"]) == (92, 34, 1_355)


def test_single_cell_experiment(read_omic):
    omic = read_omic(get_format_path("single_cell_experiment.rds"))
    source = pd.read_table(
        get_format_path("maxquant_proteinGroups.txt"), index_col="Gene names"
    )  # it was made from this
    assert omic.shape == (9, 231)
    np.testing.assert_allclose(
        omic.to_frame()["Dhx9"].fillna(0), source.loc["Dhx9", "LFQ intensity " + omic.samples].astype(float), rtol=2e-7
    )


def test_gdc_clinical_archive():
    path = get_format_path("gdc_clinical_2025.tar.gz")
    with tarfile.open(path) as archive:
        rows = pd.read_table(
            archive.extractfile("clinical.tsv"), na_values="'--", dtype=str, index_col="cases.submitter_id"
        )
    ages = rows.loc[rows["diagnoses.diagnosis_is_primary_disease"] == "true", "diagnoses.age_at_diagnosis"].dropna()
    clinical = io.read_clinical(path, rows.index.unique())
    assert clinical.table["diagnoses.age_at_diagnosis"].dropna().to_dict() == ages.astype(float).to_dict()
    assert len(clinical.endpoints["os"].time) == 620


def test_maf_as_omic(read_omic, assert_omic_equal):
    calls = pd.read_table(get_format_path("tcga_laml.maf.gz"))
    coding = calls[~calls["Variant_Classification"].isin(["Silent", "Intron", "IGR", "RNA", "5'Flank"])]
    counts = pd.crosstab(coding["Tumor_Sample_Barcode"], coding["Hugo_Symbol"])
    expected = counts.reindex(sorted(set(calls["Tumor_Sample_Barcode"])), fill_value=0) > 0
    assert_omic_equal(read_omic(get_format_path("tcga_laml.maf.gz")), expected)
