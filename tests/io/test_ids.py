"""Orientation, and the joining of samples across files."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

from omitype import InputError, io


def format_table(rows, columns, corner=""):
    values = np.arange(len(rows) * len(columns)).reshape(len(rows), -1) + 0.5
    return pd.DataFrame(values, pd.Index(rows, name=corner), columns).to_csv()


def make_ids(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


SAMPLES, FEATURES, OTHER_FEATURES = make_ids("a", range(20)), make_ids("b", range(3)), make_ids("c", range(4))
BARCODES = make_ids("TCGA-AB-280", range(3))


def test_orientation_is_not_inferred_from_shape(write_file):
    with pytest.raises(InputError, match=r"x\.csv: nothing shows.*'a0'.*'b0'.*samples_in=.rows"):
        io.read(write_file("x.csv", format_table(SAMPLES, FEATURES)))


@pytest.mark.parametrize(
    ("rows", "columns", "corner", "expected"),
    [
        (SAMPLES, FEATURES, "Patient ID", SAMPLES),
        (SAMPLES, FEATURES, "Hugo_Symbol", FEATURES),
        (SAMPLES, BARCODES, "", BARCODES),
        (SAMPLES, BARCODES, "sample", BARCODES),  # as UCSC Xena writes it
        (SAMPLES, ["ENSG00000141510", "ENSG00000146648"], "", SAMPLES),
        (["TP53", "ZNF12", "AAK1"], SAMPLES, "id", SAMPLES),
    ],
)
def test_orientation_from_corner_cell_and_id_patterns(rows, columns, corner, expected, write_file):
    assert list(io.read(write_file("x.csv", format_table(rows, columns, corner))).samples) == expected


def test_orientation_evidence_precedence(write_file):
    path, clinical = (
        write_file("x.csv", format_table(SAMPLES, FEATURES, "sample")),
        pd.DataFrame({"age": [1, 2, 3]}, FEATURES),
    )
    assert list(io.read(path, clinical=clinical).samples) == FEATURES
    assert list(io.read(path, known_features={"x": SAMPLES}).samples) == FEATURES
    assert list(io.read(path, known_features={"x": SAMPLES}, samples_in="rows").samples) == SAMPLES


def test_orientation_from_model_features(write_file):
    assert list(
        io.read(write_file("x.csv", format_table(SAMPLES, ["new"])), known_features={"mrna": SAMPLES}).samples
    ) == ["new"]


def test_overlap_on_one_axis_orients_both_omics(write_file):
    cohort = io.read(
        write_file("x.csv", format_table(SAMPLES, FEATURES)), write_file("y.csv", format_table(OTHER_FEATURES, SAMPLES))
    )
    assert [omic.shape for omic in cohort.values()] == [(20, 3), (20, 4)]


def test_overlap_on_both_axes_is_ambiguous(write_file):
    paths = write_file("x.csv", format_table(SAMPLES, FEATURES)), write_file("y.csv", format_table(SAMPLES, FEATURES))
    with pytest.raises(InputError, match=r'samples_in=\{"x": "rows"\}'):
        io.read(*paths)
    assert list(io.read(*paths, samples_in={"y": "columns"}).samples) == FEATURES


def test_options_are_validated(write_file):
    with pytest.raises(InputError, match="`samples_in` names 'z', but the omics are x"):
        io.read(write_file("x.csv", format_table(SAMPLES, FEATURES)), samples_in={"z": "rows"})
    with pytest.raises(InputError, match=r"samples_in.*got 'down'"):
        io.ReadOptions(samples_in="down")


def test_join_is_independent_of_file_order(write_file):
    paths = (
        write_file("x.csv", format_table(SAMPLES, FEATURES, "sample")),
        write_file("y.csv", format_table(SAMPLES[:9:-1], OTHER_FEATURES, "sample")),
    )
    for order in itertools.permutations(paths):
        cohort = io.read(*order)
        assert list(cohort) == ["x", "y"]
        assert cohort["y"].to_frame().loc["a19", "c0"] == 0.5
        assert json.loads(json.dumps(io.describe(cohort)))["patterns"] == [
            {"omics": ["x"], "n_samples": 10},
            {"omics": ["x", "y"], "n_samples": 10},
        ]


def test_conflicting_omic_names_are_rejected(write_file):
    paths = (
        write_file("one/data.csv", format_table(SAMPLES, FEATURES, "sample")),
        write_file("two/data.csv.txt", format_table(SAMPLES, OTHER_FEATURES, "sample")),
    )
    with pytest.raises(InputError, match=r"would both be the omic 'data'.*name=path"):
        io.read(*paths)
    assert list(io.read(f"mrna={paths[0]}", paths[1])) == ["data", "mrna"]


def test_repaired_ids_take_the_original_spelling(write_file):
    original, repaired = ["1007", "p-1", "Q 2", "Müller"], ["X1007", "p.1", "q.2", "Mu\u0308ller"]
    cohort = io.read(
        write_file("a.csv", format_table(FEATURES, repaired, "gene")),
        write_file("b.csv", format_table(original, OTHER_FEATURES, "sample")),
    )
    assert list(cohort["a"].samples) == list(cohort["b"].samples) == original


def test_ids_distinct_within_a_file_are_not_merged(write_file):
    first, second = ["s", "p-1", "p+1", "k", "K"], ["s", "p.1", "K"]
    cohort = io.read(
        write_file("a.csv", format_table(first, FEATURES, "sample")),
        write_file("b.csv", format_table(second, OTHER_FEATURES, "sample")),
    )
    assert list(cohort.samples) == [*first, "p.1"]


ALIQUOTS = [
    "TCGA-AB-0001-01B-11R-A10J-07",
    "TCGA-AB-0001-01A-21R-A10J-07",
    "TCGA-AB-0001-01A-11R-A10J-07",
    "TCGA-AB-0001-11A-11R-A10J-07",
    "TCGA-AB-0002-03A-01T-0735-13",
    "TCGA-AB-0003-06A-11R-A18S-07",
    "TCGA-AB-0004-20A-11R-A18S-07",
]


@pytest.mark.parametrize("ids", [ALIQUOTS, ALIQUOTS[::-1]])
def test_one_tumour_is_kept_for_each_patient(ids, write_file, read_omic):
    path = write_file("x.csv", format_table(FEATURES, ids))
    omic = read_omic(path)
    assert sorted(omic.samples) == [ALIQUOTS[2], *ALIQUOTS[4:6]]
    assert omic.to_frame().loc[ALIQUOTS[2], "b0"] == ids.index(ALIQUOTS[2]) + 0.5
    assert all(text in " ".join(omic.notes) for text in set(ids) - set(omic.samples))
    assert list(read_omic(path, tcga_samples="all").samples) == ids


@pytest.mark.parametrize("length", [12, 15])
def test_barcodes_are_shortened_to_the_common_level(length, write_file):
    shortened = [text[:length] for text in ALIQUOTS[2:3] + ALIQUOTS[4:6]]
    dotted = [text.replace("-", ".") for text in shortened]
    cohort = io.read(
        write_file("x.csv", format_table(FEATURES, ALIQUOTS)), write_file("y.csv", format_table(OTHER_FEATURES, dotted))
    )
    assert list(cohort["x"].samples) == list(cohort["y"].samples) == shortened


@pytest.mark.parametrize("header", ["", "aliquot,patient\n", "from,to\n"])
def test_sample_map_links_ids(header, write_file):
    uuids = [f"{n:08}-aaaa-bbbb-cccc-0123456789ab" for n in range(4)]
    paths = (
        write_file("x.csv", format_table(uuids, OTHER_FEATURES)),
        write_file("y.csv", format_table(FEATURES, OTHER_FEATURES, "sample")),
    )
    with pytest.raises(InputError, match=r"shares none.*'b0'.*'00000000-aaaa.*`sample_map`"):
        io.read(*paths)
    map_path = write_file(
        "map.csv", header + "".join(f"{u},{b}\n" for u, b in zip(uuids, [*FEATURES, "b0"], strict=True))
    )
    cohort = io.read(*paths, sample_map=map_path)
    assert list(cohort["x"].samples) == FEATURES
    assert uuids[3] in " ".join(cohort["x"].notes)


def test_conflicting_sample_map_is_rejected(write_file):
    with pytest.raises(InputError, match="links 'a0' to more than one patient"):
        io.read(
            write_file("x.csv", format_table(SAMPLES, FEATURES, "sample")),
            sample_map=write_file("map.csv", "sample,patient\na0,p\na0,q\n"),
        )


def test_disconnected_omics_are_rejected(write_file):
    paths = (
        write_file("x.csv", format_table(SAMPLES[:10], FEATURES, "sample")),
        write_file("y.csv", format_table(SAMPLES[10:], FEATURES, "sample")),
    )
    with pytest.raises(InputError, match="no omic connects"):
        io.read(*paths)
    assert len(io.read(*paths, write_file("z.csv", format_table(SAMPLES[5:15], FEATURES, "sample"))).samples) == 20
    assert len(io.read(*paths, known_features={"x": FEATURES}).samples) == 20


def test_low_sample_overlap_is_reported(write_file):
    first = write_file("x.csv", format_table(SAMPLES, FEATURES, "sample"))
    cohort = io.read(first, write_file("y.csv", format_table(make_ids("a", range(19, 40)), FEATURES, "sample")))
    assert "shares only 1 of its 20 samples" in cohort.notes[0]
    with pytest.raises(InputError, match=r"shares only 1 .*'a1'.*'z-0'"):
        io.read(first, write_file("y.csv", format_table(["a0", *make_ids("z-", range(20))], FEATURES, "sample")))


def test_match_ids():
    query_ids = ["X7", "tcga.ab.0001.01a", "TCGA-AB-0002-11A", "TCGA-AB-0003", "07", "X7"]
    matched = io.match_ids(query_ids, ["7", "TCGA-AB-0001", "TCGA-AB-0002-01", "TCGA-AB-0003-06"])
    assert matched.tolist() == ["7", "TCGA-AB-0001", None, "TCGA-AB-0003-06", None, "7"]


@pytest.mark.parametrize("other", ["{}", "X{:03}", "X{}"])
def test_zero_padded_ids_match_unpadded_ids(other, write_file):
    padded, unpadded = ([variant.format(number) for number in range(95, 105)] for variant in ("{:03}", other))
    files = (
        write_file("a.csv", format_table(padded, FEATURES, "sample")),
        write_file("b.csv", format_table(unpadded, OTHER_FEATURES, "sample")),
    )
    cohort = io.read(*files, clinical=write_file("clinical.csv", "sample,age\n95,50\n"))
    assert list(cohort.samples) == padded
    assert cohort.clinical.table["age"].dropna().to_dict() == {"095": 50}


def test_zero_padding_is_significant_within_a_file(write_file):
    files = (
        write_file("a.csv", format_table(["007", "7", "8"], FEATURES, "sample")),
        write_file("b.csv", format_table(["7", "8", "9"], OTHER_FEATURES, "sample")),
    )
    cohort = io.read(*files, clinical=write_file("clinical.csv", "sample,age\n7,50\n"))
    assert list(cohort["b"].samples) == ["7", "8", "9"]
    assert cohort.clinical.table["age"].dropna().to_dict() == {"7": 50}


def test_clinical_table_is_rejected_as_sample_map(write_file):
    with pytest.raises(InputError, match="holds the patients"):
        io.read(
            write_file("a.csv", format_table(SAMPLES, FEATURES, "sample")),
            sample_map=write_file("map.csv", "sample,time,event\na0,5,1\n"),
        )


def test_barcode_types_are_decided_for_the_whole_cohort(write_file, tmp_path):
    tumors = ["TARGET-20-PAAAAA-09A-01R", "TARGET-20-PABBBB-40A-01R", "TARGET-20-PACCCC-09A-01R"]
    normals = ["TARGET-20-PAAAAA-14A-01R", "TARGET-20-PABBBB-14A-01R"]
    write_file("mrna.csv", format_table(FEATURES, tumors + normals[:1]))
    normal_path = write_file("healthy.csv", format_table(OTHER_FEATURES, normals))
    cohort = io.read(tmp_path, clinical=pd.DataFrame({"age": [7]}, ["TARGET-20-PABBBB"]))
    assert (list(cohort), list(cohort.samples)) == (["mrna"], tumors)
    assert cohort.clinical.table["age"].dropna().to_dict() == {tumors[1]: 7}
    assert list(io.read(normal_path).samples) == normals


def test_repeated_short_barcode_is_read_once(write_file):
    barcodes = make_ids("TCGA-AB-280", range(9))
    assert list(io.read(write_file("x.csv", format_table(FEATURES, barcodes + barcodes[:1]))).samples) == barcodes


@pytest.mark.parametrize("template", ["aligned/{}.sorted.bam", "C:\\runs\\{}.raw", "LFQ intensity {}"])
def test_common_affixes_are_ignored(template, write_file):
    path = write_file("x.csv", format_table(FEATURES, list(map(template.format, SAMPLES)), "gene"))
    clinical = pd.DataFrame({"age": range(20)}, SAMPLES)[::-1]
    assert io.read(path, clinical=clinical).clinical.table["age"].tolist() == list(range(20))
    assert list(io.read(path, write_file("y.csv", format_table(SAMPLES, OTHER_FEATURES, "sample"))).samples) == SAMPLES


def test_prefix_is_not_stripped_down_to_row_numbers():
    assert io.match_ids(make_ids("tumor_", range(5)), range(5)).isna().all()
    assert io.match_ids(["1e+05", "X2e.05"], ["100000", "200000"]).tolist() == ["100000", "200000"]
