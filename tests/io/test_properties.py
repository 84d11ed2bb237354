"""Write-then-read on generated tables, and fuzzing: only a result or a clear error."""

import contextlib
import csv
import os
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from omitype import Cohort, InputError, io

# A longer run: OMITYPE_FUZZ=20000 pytest tests/io/test_properties.py
EXAMPLE_COUNT = int(os.environ.get("OMITYPE_FUZZ", 100))
IDS = st.text(" 0123456789abXü中.,;:_-|'\"#/", max_size=6).map(lambda text: f"k{text}9")


@st.composite
def generate_frames(draw):
    samples, features = (draw(st.lists(IDS, min_size=2, max_size=7, unique=True)) for _ in range(2))
    cells = st.floats(width=32, allow_infinity=False, allow_subnormal=False)
    values = draw(arrays(np.float32, (len(samples), len(features)), elements=cells))
    values[0, 0] = 0.25  # proves the decimal mark
    return pd.DataFrame(values, pd.Index(samples, name="sample"), features)


@settings(max_examples=EXAMPLE_COUNT, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    table=generate_frames(),
    is_transposed=st.booleans(),
    variant=st.fixed_dictionaries(
        {
            "sep": st.sampled_from(",;\t"),
            "decimal": st.sampled_from(".,"),
            "na_rep": st.sampled_from(["", "NA", "null"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
            "compression": st.sampled_from([None, "gzip"]),
        }
    ),
)
def test_text_round_trip(table, is_transposed, variant, tmp_path, read_omic, assert_omic_equal):
    (table.T.rename_axis("gene") if is_transposed else table).to_csv(tmp_path / "x.csv", **variant)
    assert_omic_equal(read_omic(tmp_path / "x.csv"), table)


@settings(max_examples=EXAMPLE_COUNT // 10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(table=generate_frames())
def test_store_round_trip(table, tmp_path, read_omic, assert_omic_equal):
    io.write_store(Cohort({"x": table}), tmp_path / "x.zarr")
    assert_omic_equal(read_omic(tmp_path / "x.zarr"), table)


def read_frames(path):
    return [omic.to_frame() for omic in io.read(path).values()]


SEED_FILES = {
    "matrix": (read_frames, "gene,Entrez_Gene_Id,s1,s2,s3\nTP53,1,0.5,NA,3\nMYC,2,1e3,-2,\nKRAS,3,4,5,6\n"),
    "R": (read_frames, '"TCGA.AB.0001.01" "TCGA.AB.0002.11"\n"a" 1,5 2\n"b" 3 NA\n'),
    "Firehose": (read_frames, "Hybridization REF\ts1\ts2\ngene_id\traw_count\traw_count\n?|1\t1\t2\nA|2\t3\t4\n"),
    "GCT": (read_frames, "#1.3\n2\t2\t1\t1\nid\tw\ts1\ts2\ndose\tna\t1\t2\ng1\t7\t1\t2\ng2\t8\t3\t4\n"),
    "GEO": (
        read_frames,
        '!Sample_geo_accession\t"GSM1"\t"GSM2"\n!Sample_characteristics_ch1\t"age: 5"\t"time: 4"\n'
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\na\t1\t2\nb\t3\t4\n!series_matrix_table_end\n',
    ),
    "clinical": (io.read_clinical, "#a\nsample,patient,time,event,sex\na,p,1.5,Dead,f\nb,p,2,Alive,m\nb,p,,,\n"),
    "labels": (lambda path: io.read_labels(path, ["a", "b"]), "sample,subtype\na,1\nb,2\n"),
    "MAF": (
        io.read_mutations,
        "#v\nHugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\nA\tSilent\ts\nB\tx\tt\n",
    ),
    "GMT": (io.read_gene_sets, "one\tabout\tA\tB\ntwo\t\tC\n"),
    "map": (lambda path: io.match_ids(["a"], ["p"], io.ReadOptions(sample_map=path)), "aliquot,patient\na,p\nb,q\n"),
}
FRAGMENTS = [bytes([byte]) for byte in b'\n\n\r\t\t,,;; "".-#!|0\0\xff'] + [
    b"",
    b"",
    b"NA",
    b"1e999",
    b"sample",
    b"\xc2\xb2",
]


@pytest.mark.parametrize("array_type", SEED_FILES)
def test_corrupted_files_raise_only_input_errors(array_type, write_file):
    read, seed = SEED_FILES[array_type]
    read(write_file("x.txt", seed))
    rng = random.Random(array_type)
    for _ in range(EXAMPLE_COUNT):
        content = bytearray(seed.encode())
        for _ in range(rng.randint(1, 4)):
            position = rng.randrange(len(content) + 1)
            fragment = rng.choice(FRAGMENTS) if rng.random() < 0.8 else content[rng.randrange(position + 1) : position]
            content[position : position + rng.choice([0, 1, 1, 3, 12, 40])] = fragment
        try:
            with contextlib.suppress(InputError):
                read(write_file("x.txt", bytes(content)))
        except Exception as error:
            raise AssertionError(f"{error!r} on {bytes(content)!r}") from error
