"""Tables as people, Windows, R and spreadsheets save them."""

import bz2
import csv
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from omitype import InputError, io
from omitype.io import limits
from omitype.io.text import parser


def map_lines(table, transform):
    return "".join(transform(line) + "\n" for line in table.to_csv().splitlines())


def insert_line(table, index, line):
    rows = table.to_csv().splitlines()
    return "\n".join([*rows[:index], line, *rows[index:]]) + "\n"


def format_r_table(table, sep):
    text = table.rename_axis(None).to_csv(sep=sep, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA").replace('"NA"', "NA")
    return text.removeprefix(f'""{sep}')


def group_digits(table, separators):
    return table.map(lambda value: f"{value:,.2f}".translate(str.maketrans(",.", separators)), na_action="ignore")


TEXT_VARIANTS = {
    "commas": lambda table: table.to_csv(),
    "tabs": lambda table: table.to_csv(sep="\t"),
    "semicolons": lambda table: table.to_csv(sep=";"),
    "bars": lambda table: table.to_csv(sep="|"),
    "spaces": lambda table: table.to_csv(sep=" ", na_rep="NA"),
    "aligned spaces": lambda table: table.reset_index().to_string(index=False),
    "decimal commas": lambda table: table.to_csv(sep=";", decimal=","),
    "decimal commas between tabs": lambda table: table.to_csv(sep="\t", decimal=","),
    "quoted decimal commas": lambda table: table.to_csv(decimal=","),
    "thousands commas": lambda table: group_digits(table, ",.").to_csv(),
    "thousands points": lambda table: group_digits(table, ".,").to_csv(sep=";"),
    "thousands spaces": lambda table: group_digits(table, "\u00a0,").to_csv(sep=";"),
    "exponents": lambda table: table.to_csv(float_format="%+.7E"),
    "gzip": lambda table: gzip.compress(table.to_csv().encode()),
    "bzip2": lambda table: bz2.compress(table.to_csv().encode()),
    "xz": lambda table: lzma.compress(table.to_csv().encode()),
    "UTF-8 with a BOM": lambda table: table.to_csv().encode("utf-8-sig"),
    "UTF-16 from Excel": lambda table: table.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "CRLF": lambda table: table.to_csv(lineterminator="\r\n"),
    "CR": lambda table: table.to_csv(lineterminator="\r"),
    "no last line end": lambda table: table.to_csv().rstrip(),
    "a title": lambda table: "Table S1, expression; all patients\n\n" + table.to_csv(),
    "a padded title": lambda table: "Table S1" + "," * table.shape[1] + "\n" + table.to_csv(),
    "a title of two cells": lambda table: "Exported,2024-05-01\n" + table.to_csv(),
    "comments": lambda table: "# made by a tool, v1\n#more\n" + insert_line(table, 3, "# a remark"),
    "a commented header": lambda table: "#" + table.to_csv(),
    "a sep= line": lambda table: "sep=;\n" + table.to_csv(sep=";"),
    "empty rows": lambda table: "\n" + insert_line(table, 3, "\n" + "," * table.shape[1]) + "\n \n",
    "an empty last column": lambda table: map_lines(table, lambda line: line + ","),
    "an empty first column": lambda table: map_lines(table, lambda line: "," + line),
    "a separator after each row of data": lambda table: map_lines(table, lambda line: line + ",").replace(
        ",\n", "\n", 1
    ),
    "padding": lambda table: map_lines(table, lambda line: " " + line.replace(",", " , ") + " "),
    "all cells quoted": lambda table: table.to_csv(quoting=csv.QUOTE_ALL),
    "a corner in capitals": lambda table: table.rename_axis(table.index.name.upper()).to_csv(),
    "a row of units": lambda table: insert_line(table, 1, ",(a.u.)" * table.shape[1]),
    "a row of groups above the header": lambda table: "group" + ",T" * table.shape[1] + "\n" + table.to_csv(),
    "a row of groups below the header": lambda table: insert_line(table, 1, "\ngroup" + ",T" * table.shape[1]),
    "a row of text below the values": lambda table: table.to_csv() + "Normalization" + ",Intensity" * table.shape[1],
    "a repeated header": lambda table: insert_line(table, 4, table.to_csv().splitlines()[0]),
    "a footnote": lambda table: table.to_csv() + "\nSource: our own lab\n",
    "a padded footnote": lambda table: table.to_csv() + "Source: our own lab" + "," * table.shape[1],
    "a row of totals": lambda table: table.to_csv() + "Total" + ",1" * table.shape[1],
    "a column that counts the rows": lambda table: table.reset_index().to_csv(),
    "ids in the last column": lambda table: table.assign(**{table.index.name: table.index}).to_csv(index=False),
    "a stray quotation mark": lambda table: table.assign(description="QQ5 up").to_csv(sep="\t").replace("QQ", '"', 1),
    "a cell of two lines": lambda table: table.assign(description="one,\ntwo").to_csv(),
    "a description with commas": lambda table: table.assign(description='a "b", c; d').to_csv(),
}
R_VARIANTS = {
    "write.table": lambda table: format_r_table(table, " "),
    "write.table with tabs": lambda table: format_r_table(table, "\t"),
    "write.table saved again by Excel": lambda table: format_r_table(table, "\t").replace("\n", "\t\n", 1),
    "write.csv2": lambda table: table.rename_axis("").to_csv(sep=";", decimal=",", na_rep="NA"),
}


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
@pytest.mark.parametrize("variant", [*TEXT_VARIANTS, *R_VARIANTS])
def test_text_variants_give_the_same_matrix(variant, samples_in, frame, write_file, read_omic, assert_omic_equal):
    table = frame if samples_in == "rows" else frame.T.rename_axis("gene")
    path = write_file("omic.xls", (TEXT_VARIANTS | R_VARIANTS)[variant](table))
    omic = read_omic(path, samples_in=samples_in if variant in R_VARIANTS else None)
    assert_omic_equal(omic, frame)
    assert f"Samples are in {samples_in}" in omic.notes[0]


@pytest.mark.parametrize("variant", ["commas", "CRLF", "decimal commas", "empty rows", "gzip", "a title", "padding"])
def test_multiple_byte_ranges_and_batches(variant, write_file, read_omic, assert_omic_equal, monkeypatch):
    monkeypatch.setattr(parser, "BATCH_BYTES", 97)
    values = np.random.default_rng(0).normal(size=(60, 7)).round(3)
    frame = pd.DataFrame(values, pd.Index([f"s{n}" for n in range(60)], name="sample"), list("abcdefg"))
    omic = read_omic(write_file("omic.csv", TEXT_VARIANTS[variant](frame)))
    assert len(omic.matrix.source.heights) > 5
    assert_omic_equal(omic, frame)


MISSING_TOKENS = ["", "NA", "NaN", "null", "#N/A", "--", "'--", "not reported", "[Not Available]", "[Not Applicable]"]
MISSING_TOKENS += ["[Not Evaluated]", "[Unknown]", "[Discrepancy]", "#DIV/0!"]


def test_missing_values(write_file, read_omic):
    text = "sample,a,b\n" + "".join(f"s{n},{token},1\n" for n, token in enumerate([*MISSING_TOKENS, "5"]))
    values = read_omic(write_file("omic.csv", text)).to_frame()
    assert values["a"].isna().tolist() == [True] * len(MISSING_TOKENS) + [False]


def test_short_header_above_missing_row(write_file, read_omic):
    omic = read_omic(write_file("omic.txt", "a b c\ng1 NA NA NA\ng2 1 2 3\ng3 4 5 6\n"), samples_in="columns")
    assert (list(omic.samples), list(omic.features)) == (["a", "b", "c"], ["g1", "g2", "g3"])


def test_ids_are_text(write_file, read_omic):
    ids = ["007", "7", "NA", "1e5", "1.50", "#12", "null", "Müller 4", "a,b"]
    text = pd.DataFrame({"x": range(9), "y": 0.5}, pd.Index(ids, name="sample")).to_csv()
    assert list(read_omic(write_file("omic.csv", text)).samples) == ids


def test_values_after_blank_preview_are_kept(write_file, read_omic):
    text = "sample;a;b\n" + "".join(f"s{n};{n};{'2,5' if n >= 1100 else ''}\n" for n in range(1200))
    column = read_omic(write_file("omic.csv", text)).to_frame()["b"]
    assert column.isna().sum() == 1100
    assert (column.dropna() == 2.5).all()


def test_repeated_and_blank_feature_names_are_all_kept(write_file, read_omic):
    text = "gene,s1,s2\nTP53,1,2\n1-Mar,3,4\nTP53,5,6\n,7,8\n1-Mar,9,10\nTP53.1,11,12\n"
    omic = read_omic(write_file("omic.csv", text))
    assert list(omic.features) == ["TP53", "1-Mar", "TP53.2", "unnamed", "1-Mar.1", "TP53.1"]
    assert omic.to_frame().loc["s1"].tolist() == [1, 3, 5, 7, 9, 11]
    assert any("look like dates" in note and "1-Mar" in note for note in omic.notes)


def test_annotation_columns_are_dropped(write_file, read_omic):
    text = "Geneid Chr Start End Strand Length gene_name s1 s2\nE1 1 5 9 + 4 A 1 2\nE2 X 7 9 - 2 B 3 4\n"
    omic = read_omic(write_file("counts.txt", "# Program:featureCounts\n" + text.replace(" ", "\t")))
    assert omic.to_frame().to_dict() == {"E1": {"s1": 1, "s2": 2}, "E2": {"s1": 3, "s2": 4}}
    assert list(omic.symbols) == ["A", "B"]


def test_unknown_header_among_barcodes_is_annotation(write_file, read_omic):
    text = "gene,tiling,GSM1,GSM2,GSM3\nA,9,1,2,3\nB,9,4,5,6\n"
    assert list(read_omic(write_file("omic.csv", text)).samples) == ["GSM1", "GSM2", "GSM3"]


def test_outcome_columns_are_dropped_and_similar_genes_kept(write_file, read_omic):
    genes = ["EFS", "OSM", "Osm", *(f"g{n}" for n in range(60))]
    table = pd.DataFrame(1.5, pd.Index(["a", "b"], name="sample"), [*genes, "OS.time", "OS", "label", "age"])
    assert list(read_omic(write_file("omic.csv", table.to_csv())).features) == genes


@pytest.mark.parametrize(("decimal", "value"), [("point", 1234), ("comma", 1.234)])
def test_ambiguous_decimal_separator_requires_option(decimal, value, write_file, read_omic):
    path = write_file("omic.tsv", "sample\ta\tb\ns1\t1,234\t7\ns2\t12\t22,500\n")
    with pytest.raises(InputError, match=r"'1,234' the comma may mark decimals or thousands.*`decimal="):
        io.read(path)
    assert read_omic(path, decimal=decimal).to_frame().iloc[0, 0] == pytest.approx(value)


def test_detected_decimal_separator_overrides_option(write_file, read_omic):
    omic = read_omic(write_file("omic.csv", "sample,a,b\ns1,1.234,0.5\ns2,2,3\n"), decimal="comma")
    assert omic.to_frame().iloc[0, 0] == pytest.approx(1.234)


INVALID_TABLES = {
    "text among numbers": ("sample,a,b\ns1,1,2\ns2,3,low\n", "'low' in row 's2', column 'b' is not a number"),
    "a column of text among numbers": ("gene,s1,s2,s3\na,1,failed,2\nb,3,failed,4\n", "'failed' in row 'a'"),
    "percentages": ("gene,s1,s2,s3\na,1,2,3%\nb,3,4,5%\n", "'3%' in row 'a'"),
    "both marks": ("sample;a;b\ns1;1,5;2,5\ns2;3.5;4\n", "'3.5' in row 's2'"),
    "thousands points": ("gene\ts1\ts2\na\t1.200\t35\nb\t640\t12.345\n", "the point may mark decimals or thousands"),
    "a short row": ("sample,a,b\ns1,1,2\ns2,3,4\ns3,1,1\ns4,5", "row 's4' has 2 cells and the header has 3"),
    "a long row": ("sample,a,b\ns1,1,2,9\ns2,3,4\ns3,1,1\ns4,1,1\n", "row 's1' has 4 cells and the header has 3"),
    "repeated rows": ("sample,a,b\ns1,1,2\ns1,3,4\n", r"sample ids are repeated \('s1'\)"),
    "repeated columns": ("gene,s1,s1\na,1,2\nb,3,4\n", r"sample ids are repeated \('s1'\)"),
    "a blank id": ("sample,a,b\ns1,1,2\n,3,4\n", "sample number 2 has no id"),
    "a formula": ("sample,a,b\n=1+1,1,2\ns2,3,4\n", "as formulas"),
    "another encoding": ("sample,a,b\nMüller,1,2\ns2,3,4\n".encode("cp1252"), "not UTF-8"),
    "no header": ("0.5,1.5,2.5\n1.5,2.5,3.5\n0.1,0.2,0.3\n", "first row holds values"),
    "no ids": ("TP53,EGFR,MYC\n0.5,1.5,2.5\n1.5,2.5,3.5\n", "they have no ids"),
    "an empty id column": ("gene,s1,s2\n,1.5,2\n,3,4\n", "nothing shows"),
    "no rows": ("sample,a,b\n", "a header and no rows"),
    "nothing": ("", "it is empty"),
    "binary": (b"\x01\x00\x02\x00", "it is not text"),
    "a pickle": (b"\x80\x04\x95", "never loaded"),
    "a cut gzip": (gzip.compress(b"sample,a\n" + b"".join(b"s%d,1.5\n" % n for n in range(999)))[:-20], "truncated"),
    "segments": ("ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean\ns1\t1\t5\t9\t3\t0.2\n", "segment file.*GISTIC"),
    "categories": ("sample,a,b\ns1,low,red\ns2,high,blue\n", "a table of text.*0/1"),
    "outcomes": ("sample,time,event\ns1,5,1\ns2,7,0\n", "outcomes or labels.*`clinical`"),
    "test results": ("gene,baseMean,log2FoldChange,pvalue,padj\na,1,2,0.1,0.2\n", "test results"),
}


@pytest.mark.parametrize("case", INVALID_TABLES)
def test_invalid_table_error_names_file_and_cause(case, write_file):
    content, message = INVALID_TABLES[case]
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}") as raised:
        io.read(path := write_file("bad.csv", content))
    assert raised.value.path == str(path)


@pytest.mark.parametrize(
    "text", ["gene s1 s2\nA|1 1 2\nB|2 3 4\n", "gene,s1,s2\nA;a,1,2\nB;b,3,4\n", "gene,s1,s2\nA 1,1,2\nB 2,3,4\n"]
)
def test_separator_within_ids_is_not_the_delimiter(text, write_file, read_omic):
    assert read_omic(write_file("omic.txt", text)).to_frame().to_numpy().tolist() == [[1, 3], [2, 4]]


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        io.read(tmp_path / "absent.csv")


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("rows_before", [0, 2000])
def test_line_length_limit(compress, rows_before, write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 10_000)
    text = "sample,a\n" + "".join(f"s{n},1.5\n" for n in range(rows_before)) + "1" * 3_000_000
    with pytest.raises(InputError, match="a line is longer than the limit"):
        io.read(write_file("omic.csv", compress(text.encode())))


def test_expansion_limit(write_file, monkeypatch):
    monkeypatch.setattr(limits, "MIN_EXPANSION_LIMIT", 100_000)
    with pytest.raises(InputError, match="expands to more than 500 times"):
        io.read(write_file("omic.csv.gz", gzip.compress(b"sample,a\ns1,1\ns2,2\n" + b"\n" * 5_000_000)))


def test_preview(frame, write_file):
    preview = io.preview(write_file("omic.csv", "A title\n" + frame.to_csv()), rows=2, columns=3)
    assert preview.to_dict("list") == {
        "sample": ["a-0", "a-1"],
        "b0": ["113.16", "325.44"],
        "b1": ["-118.89", "1173.6"],
    }
