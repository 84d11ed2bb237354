"""Annotation rows and columns, and repeated measurements, are separated from the values."""

import os
import string

import numpy as np
import pandas as pd
import pytest

from omitype import InputError, io

SEED_COUNT = int(os.environ.get("OMITYPE_FUZZ", 100)) // 2


def generate_name(rng):
    words = ("".join(rng.choice(list(string.ascii_lowercase), rng.integers(5, 9))) for _ in range(rng.integers(1, 3)))
    return str(rng.choice([" ", "_", "."])).join(words).capitalize()


def generate_annotation(rng, length):
    generators = [
        lambda: rng.choice([generate_name(rng) for _ in range(3)], length),
        lambda: [generate_name(rng) for _ in range(length)],
        lambda: rng.integers(1, 40, length),
        lambda: rng.integers(0, 2, length),
        lambda: rng.random(length).round(4),
        lambda: rng.normal(8, 2, length).round(3),
        lambda: rng.lognormal(10, 1, length).round(1),
        lambda: np.where(rng.random(length) < 0.1, "+", ""),
    ]
    return list(generators[rng.integers(len(generators))]())


def add_annotations(table, rng):
    """Add columns before and after the values, then rows above and below them."""
    for _ in range(2):
        table = table.astype(object)
        for _ in range(rng.integers(0, 4)):
            table.insert(rng.choice([0, table.shape[1]]), generate_name(rng), generate_annotation(rng, len(table)))
        table = table.T
    return table


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_invented_annotations_give_the_clean_matrix(
    seed, expression, write_file, read_omic, assert_omic_equal, get_advice
):
    rng = np.random.default_rng(seed)
    table = add_annotations(expression.T if seed % 2 else expression, rng)
    path = write_file("omic.tsv", table.rename_axis("gene" if seed % 2 else "sample").to_csv(sep="\t"))
    try:
        omic = read_omic(path)
    except InputError as error:  # a column of both numbers and text
        omic = read_omic(path, **get_advice(error))
    assert_omic_equal(omic, expression)


@pytest.mark.parametrize("seed", range(SEED_COUNT // 2))
def test_invented_measurements_require_a_choice(seed, expression, write_file, read_omic, assert_omic_equal, get_advice):
    rng, values = np.random.default_rng(seed), expression.T
    template = rng.choice(["{name} {sample}", "{sample}.{name}", "{sample}_{name}"])
    others = [1.7 * values, 2**values, values.round(), pd.DataFrame(rng.random(values.shape), *values.axes)]
    blocks = [values, *(others[index] for index in rng.choice(4, rng.integers(1, 4), replace=False))]
    names = ["" if seed % 3 == 0 else generate_name(rng), *(generate_name(rng) for _ in blocks[1:])]
    for index, name in enumerate(names):
        blocks[index] = blocks[index].set_axis(
            [template.format(name=name, sample=sample) if name else sample for sample in values], axis=1
        )
    table = pd.concat(blocks, axis=1)
    if seed % 2:
        table = table.iloc[:, np.arange(table.shape[1]).reshape(len(blocks), -1).T.ravel()]
    path, options = write_file("omic.csv", table.rename_axis("gene").to_csv()), {}
    if names[0]:
        with pytest.raises(InputError, match="several measurements") as raised:
            io.read(path)
        options = get_advice(raised.value)
    assert_omic_equal(read_omic(path, **options), expression)


@pytest.mark.parametrize(
    "header", ["{} Detection Pval", "{}.Detection.Pval", "Detection Pval", "Detection Pval.{index}"]
)
def test_detection_p_values_are_not_samples(header, expression, write_file, read_omic, assert_omic_equal):
    columns = []
    for index, (sample, values) in enumerate(expression.iterrows()):
        columns += [values, (values / 1e4).rename(header.format(sample, index=index))]
    assert_omic_equal(
        read_omic(write_file("x.csv", pd.concat(columns, axis=1).rename_axis("ID_REF").to_csv())), expression
    )


def test_measurement_selects_a_column_group(expression, write_file, read_omic, assert_omic_equal):
    values = expression.T
    blocks = {
        "Peptides ": values.round(),
        "Intensity ": 2 * values,
        "LFQ intensity ": values,
        "Identification type ": values.map(lambda _: "By matching"),
    }
    table = pd.concat([block.add_prefix(prefix) for prefix, block in blocks.items()], axis=1).assign(Score=7.5)
    path = write_file("proteins.tsv", table.rename_axis("Protein IDs").to_csv(sep="\t"))
    assert_omic_equal(read_omic(path), expression)
    assert_omic_equal(read_omic(path, measurement="intensity"), 2 * expression)
    with pytest.raises(InputError, match=r"no measurement 'iBAQ'.*'LFQ intensity'"):
        io.read(path, measurement="iBAQ")


@pytest.mark.parametrize(
    ("templates", "is_reported"),
    [(("WT_{}", "KO_{}"), False), (("LFQ_run{}_A", "LFQ_run{}_B"), False), (("P{}_pre", "P{}_post"), True)],
)
def test_paired_samples_are_kept(templates, is_reported, expression, write_file, read_omic, assert_omic_equal):
    expression.index = [template.format(number) for template in templates for number in range(15)]
    omic = read_omic(write_file("x.csv", expression.T.rename_axis("gene").to_csv()))
    assert_omic_equal(omic, expression)
    assert [diagnostic.code for diagnostic in omic.diagnostics] == ["possible_repeated_measurements"] * is_reported


def test_clinical_ids_decide_irregular_samples(expression, write_file):
    path = write_file("x.csv", expression.T.assign(Reference=expression.iloc[0], Tiny=0).rename_axis("gene").to_csv())
    clinical = pd.DataFrame({"age": 50}, [*expression.index, "Tiny"])
    assert list(io.read(path, clinical=clinical).samples) == list(clinical.index)


def test_advice_for_irregular_sample_and_invalid_cell(expression, write_file, read_omic, assert_omic_equal, get_advice):
    table = expression.T.rename_axis("gene")
    path = write_file("x.csv", table.assign(**{"Reference [a]": table["P000"]}).to_csv())
    assert_omic_equal(read_omic(path, **get_advice(read_omic(path).diagnostics[0].message)), expression)
    path = write_file("y.csv", table.assign(Region=[*range(59), "X"]).to_csv())
    with pytest.raises(InputError, match="'X' in row 'ZNF59'") as raised:
        io.read(path)
    assert_omic_equal(read_omic(path, **get_advice(raised.value)), expression)


@pytest.mark.parametrize("patterns", ["ZNF5?", r"^ZNF5\d", {"x": ["ZNF5[0-4]", "ZNF5[5-9]"]}])
def test_exclude_columns(patterns, expression, write_file, read_omic, assert_omic_equal):
    assert_omic_equal(
        read_omic(write_file("x.csv", expression.to_csv()), exclude_columns=patterns), expression.iloc[:, :50]
    )


@pytest.mark.parametrize("option", ["exclude_columns", "measurement"])
def test_option_that_matches_nothing_is_rejected(option, expression, write_file):
    with pytest.raises(InputError, match="'absent' matches nothing") as raised:
        io.read(write_file("x.csv", expression.to_csv()), **{option: "absent"})
    assert raised.value.parameter == option


def test_stepped_header_with_control_wells(expression, write_file, assert_omic_equal):
    rows = [["^HEADER"], ["!Version", "1.2"]]
    rows += [
        [""] * 4 + [label, *cells]
        for label, cells in {"SeqId": expression.columns, "Dilution": [20] * 60, "Units": ["RFU"] * 60}.items()
    ]
    rows.append(["PlateId", "SampleId", "SampleType", "NormScale", *[""] * 61])
    rows += [
        [f"plate {index % 2}", sample, "Sample", 0.9, "", *expression.loc[sample]]
        for index, sample in enumerate(expression.index)
    ]
    rows += [["plate 0", "170261", "Calibrator", 1.0, "", *expression.iloc[0]]] * 2
    cohort = io.read(write_file("x.adat", "".join("\t".join(map(str, row)) + "\n" for row in rows)))
    assert_omic_equal(cohort["x"], expression)
    assert cohort.clinical.table.loc["P001", "PlateId"] == "plate 1"


def test_text_after_blank_preview_makes_a_column_annotation(write_file, read_omic):
    text = "gene,s1,s2,s3,Decoy\n" + "".join(f"g{n},1.5,2,3,{'+' if n > 400 else ''}\n" for n in range(410))
    assert list(read_omic(write_file("x.csv", text)).samples) == ["s1", "s2", "s3"]


@pytest.mark.parametrize("layout", ["row numbers and a repeated id", "trailing tabs", "unknown first column"])
def test_id_column_is_found(layout, expression, write_file, read_omic):
    table = expression.T.rename(index={"ZNF1": "ZNF0"}).rename_axis("ENSG").reset_index()
    texts = {
        "row numbers and a repeated id": table.set_axis(table.index + 1).to_csv(sep="\t", index_label=False),
        "trailing tabs": expression.T.to_csv(sep="\t", index_label=False).replace("\n", "\t\n"),
        "unknown first column": expression.reset_index().set_axis(range(70, 100)).to_csv(index_label="Rack"),
    }
    omic = read_omic(write_file("x.txt", texts[layout]))
    assert (list(omic.samples), omic.features[2]) == (list(expression.index), "ZNF2")
    np.testing.assert_allclose(omic.to_frame(), expression, rtol=1e-6)


def test_sample_corner_yields_to_other_evidence(frame, write_file):
    xena_matrix = write_file("rppa.tsv", frame.T.rename_axis("sample").to_csv(sep="\t"))
    assert (
        io.read(
            xena_matrix,
            write_file("mrna.csv", frame.T.rename_axis("gene").add_prefix("g", axis=0).rename_axis("gene").to_csv()),
        )["rppa"].shape
        == frame.shape
    )
    antibodies = frame.T.add_suffix("-R-V", axis=0).rename_axis("sample")
    assert list(io.read(write_file("x.tsv", antibodies.to_csv(sep="\t"))).samples) == list(frame.index)


def test_annotation_among_unpatterned_sample_ids(expression, write_file, read_omic, assert_omic_equal):
    rng = np.random.default_rng(0)
    expression.index = [generate_name(rng) for _ in expression.index]
    table = expression.T.assign(Rank=range(60), Fraction=rng.random(60)).rename_axis("gene")
    omic = read_omic(write_file("x.csv", table.to_csv()))
    assert_omic_equal(omic, expression)
    assert [diagnostic.code for diagnostic in omic.diagnostics] == ["irregular_samples_dropped"]


def test_technical_columns_and_percentage_rows_are_dropped(expression, write_file, read_omic, assert_omic_equal):
    expression = expression.rename(columns={"ZNF0": "KIT", "ZNF1": "Kit"}).iloc[:, :4]
    text = expression.assign(Plate=1).to_csv() + "Below detection" + ",5%" * 5
    assert_omic_equal(read_omic(write_file("x.csv", text)), expression)


def test_features_with_measurement_words_are_kept(expression, write_file, read_omic, assert_omic_equal):
    names = [f"{cell} {kind}" for cell in ("Neutrophil", "Monocyte", "Basophil") for kind in ("count", "ratio")]
    expression = expression.iloc[:, :10].set_axis([*names, "Albumin", "Urea", "Sodium", "Ferritin"], axis=1)
    assert_omic_equal(read_omic(write_file("x.csv", expression.to_csv())), expression)
