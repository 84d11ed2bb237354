"""Clinical tables, labels, mutations and gene sets."""

import numpy as np
import pandas as pd
import pytest

from omitype import InputError, io
from omitype.io.text import metadata

SAMPLES = ["a", "b", "c"]


@pytest.fixture
def parse_clinical(write_file):
    def parse_clinical(text, samples=SAMPLES, **options):
        return io.read_clinical(write_file("clinical.csv", text), samples, io.ReadOptions(**options))

    return parse_clinical


def get_survival(clinical):
    endpoint = next(iter(clinical.endpoints.values()))
    return {sample: (time, endpoint.event[sample]) for sample, time in endpoint.time.items()}


@pytest.mark.parametrize(
    ("event", "censored"),
    [("1", "0"), ("2", "1"), ("1.0", "0.0"), ("Dead", "Alive"), ("TRUE", "FALSE"), ("1:DECEASED", "0:LIVING")],
)
def test_status_coding_is_mapped_and_reported(event, censored, parse_clinical):
    result = parse_clinical(f"id,time,status\nb,20,{censored}\na,10,{event}\nc,30,\n")
    assert get_survival(result) == {"a": (10, True), "b": (20, False)}
    assert any(" = event" in note and " = censored" in note for note in result.notes)


def test_status_coding_is_inferred_from_all_rows(parse_clinical):
    assert get_survival(parse_clinical("id,time,status\na,10,1\nb,20,1\nz,30,2\n")) == {
        "a": (10, False),
        "b": (20, False),
    }


def test_unknown_status_coding_requires_event_value(parse_clinical):
    text = "id,time,status\na,10,0\nb,20,1\nc,30,2\n"
    with pytest.raises(InputError, match=r"'status' is coded '0', '1', '2'.*`event_value`"):
        parse_clinical(text)
    assert get_survival(parse_clinical(text, event_value="2")) == {"a": (10, False), "b": (20, False), "c": (30, True)}


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("censored", {}),
        ("censorship", {}),
        ("OS_CNSR", {}),
        ("is_alive", {"event_column": "is_alive"}),
        ("alive", {"event_column": "alive"}),
    ],
)
def test_censoring_indicator_requires_event_value(column, options, parse_clinical):
    text = f"id,time,{column}\na,10,0\nb,20,1\n"
    with pytest.raises(InputError, match="either the censored or the events"):
        parse_clinical(text, **options)
    assert get_survival(parse_clinical(text, event_value="0", **options)) == {"a": (10, True), "b": (20, False)}


@pytest.mark.parametrize(
    ("time", "event", "unit"),
    [
        ("OS.time", "OS", None),
        ("_OS", "_OS_IND", None),
        ("OS_MONTHS", "OS_STATUS", "months"),
        ("Overall Survival (Years)", "Overall Survival Status", "years"),
        ("survival_days", "Death", "days"),
        ("os_weeks", "os_status", "weeks"),
        ("survival in months", "event indicator", "months"),
        ("survival_times", "event_observed", None),
        ("days_to_last_follow_up.diagnoses", "vital_status.demographic", "days"),
        ("futime", "fustat", None),
        ("days_to_last_followup", "vital_status", "days"),
    ],
)
def test_survival_columns_and_units(time, event, unit, parse_clinical):
    result = parse_clinical(f"sample,{event},{time}\na,1,10\nb,0,20\nc,0,30\n")
    assert get_survival(result) == {"a": (10, True), "b": (20, False), "c": (30, False)}
    assert result.endpoints["os"].unit == unit


def test_options_name_the_columns_and_the_unit(parse_clinical):
    text = "id,time,event,t2,e2\na,10,1,3,0\nb,20,0,4,1\n"
    result = parse_clinical(text, time_column="t2", event_column="E2", time_unit="years")
    assert get_survival(result) == {"a": (3, False), "b": (4, True)}
    assert (list(result.endpoints), result.endpoints["t2"].unit) == (["t2", "os"], "years")
    with pytest.raises(InputError, match=r"no column 't3'.*'t2'"):
        parse_clinical(text, time_column="t3")


def test_text_time_column_is_rejected(parse_clinical):
    with pytest.raises(InputError, match="'time' holds text, such as '3 years'"):
        parse_clinical("id,time,event\na,10,1\nb,3 years,0\n")


def test_invalid_times_are_excluded_and_listed(parse_clinical):
    rows = "a,Dead,5,2\nb,Alive,,9\nneg,Alive,,-3\nundead,Alive,4,8\nzero,Alive,,0\nblank,Dead,,7\n"
    result = parse_clinical("id,vital_status,days_to_death,days_to_last_follow_up\n" + rows, None)
    assert get_survival(result) == {"a": (5, True), "b": (9, False), "zero": (0, False)}
    notes = " ".join(result.notes)
    for fragment in ("negative time: 'neg'", "time of death: 'undead'", "time of zero: 'zero'", "no status: 'blank'"):
        assert fragment in notes


def test_survival_has_one_row_per_patient(parse_clinical):
    result = parse_clinical("sample,_PATIENT,OS,OS.time\nb,p,1,10\na,p,1,10\nc,q,0,20\nz,z,0,30\n")
    assert get_survival(result) == {"a": (10, True), "c": (20, False)}


def test_conflicting_rows_become_missing(parse_clinical):
    result = parse_clinical("id,time,event,sex\na,10,1,f\na,12,1,\nb,20,0,m\nb,20,0,m\n")
    assert get_survival(result) == {"b": (20, False)}
    assert result.table["sex"].tolist()[:2] == ["f", "m"]


def test_column_types_are_inferred(parse_clinical):
    text = "Study X\n\nid;age;code;sex;gt\nA;41,5;007;Female;AA\nB;[Not Available];010;female;Aa\nC;7;1;female;aa\n"
    table = parse_clinical(text + "Total;48,5;;;\n").table
    np.testing.assert_array_equal(table["age"], [41.5, np.nan, 7])
    assert table.drop(columns="age").to_dict("list") == {
        "code": ["007", "010", "1"],
        "sex": ["female"] * 3,
        "gt": ["AA", "Aa", "aa"],
    }


def test_id_column_is_detected_by_its_values(parse_clinical):
    assert parse_clinical(",age,who\n1,50,c\n2,60,a\n").table["age"].dropna().to_dict() == {"a": 60, "c": 50}
    assert parse_clinical(",sample,age\n1,2,50\n2,1,60\n", ["1", "2"]).table["age"].tolist() == [60, 50]
    assert get_survival(parse_clinical("what,a,b\ntime,5,6\nevent,1,0\n")) == {"a": (5, True), "b": (6, False)}
    with pytest.raises(InputError, match=r"none of its ids \('x', 'y'\) names a sample \('a'"):
        parse_clinical("id,age\nx,1\ny,2\n")


def test_dataframe_is_accepted():
    frame = pd.DataFrame({"time": [2.5, None, 1], "event": [True, False, False]}, ["c", "b", "a"])
    assert get_survival(io.read_clinical(frame, SAMPLES)) == {"a": (1, False), "c": (2.5, True)}


@pytest.mark.parametrize(
    "text",
    [
        "sample,subtype,confidence\n007,1,0.9\nb-1,2,0.8\nc,,\n",
        '"","x"\n"007",1\n"b-1",2\n',
        "007\t1\nb-1\t2\n",
        ",patient,cluster\n0,007,1.0\n1,b-1,2.0\n",
        "sample,cluster\n007,1.000e+00\nb-1,2.000e+00\n",
        '"","samID","clust"\n"1","007",1\n"2","b-1",2\n',
        "Cohort,Result\nsample,cluster\n007,1\nb-1,2\n",
    ],
)
def test_label_file_layouts(text, write_file):
    path = write_file("labels.txt", text)
    assert io.read_labels(path).to_dict() == {"007": "1", "b-1": "2"}
    assert io.read_labels(path, ["b.1", "other"]).to_dict() == {"b.1": "2"}


def test_ambiguous_labels_are_rejected(write_file):
    path = write_file("labels.csv", "sample,nemo,pins\na,1,2\nb,2,2\n")
    with pytest.raises(InputError, match="`label_column`: 'nemo', 'pins'"):
        io.read_labels(path)
    assert io.read_labels(path, options=io.ReadOptions(label_column="pins")).tolist() == ["2", "2"]
    with pytest.raises(InputError, match="'a' have more than one label"):
        io.read_labels(write_file("twice.csv", "sample,label\na,1\na,2\n"))


def test_unlabelled_and_unmatched_ids_are_listed(write_file):
    path = write_file("labels.csv", "sample,label\na,Basal\nb,BASAL\nc,Basal\nd,NA\nz,1.10\n")
    labels = io.read_labels(path, list("abcde"))
    assert labels.to_dict() == dict.fromkeys("abc", "Basal")
    assert [note.partition(": ")[2] for note in labels.attrs["notes"]] == [
        "2 samples have no label, and are left out: 'd', 'e'.",
        "1 labelled ids name no sample, and are left out: 'z'.",
    ]
    with pytest.raises(InputError, match="none of the samples"):
        io.read_labels(path, ["d"])


def test_continuous_label_column_is_rejected(write_file):
    with pytest.raises(InputError, match="holds ids or scores"):
        io.read_labels(write_file("risk.csv", "sample,risk\n" + "".join(f"s{n},0.{n}1\n" for n in range(30))))


def test_untested_is_not_wild_type(write_file):
    maf = write_file(
        "data_mutations.txt",
        "#version 2.4\nHugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\tNote\n"
        'TP53\tMissense_Mutation\tTCGA-AB-0001-03A-01W\t"5 open\nMYC\tSilent\tTCGA-AB-0002-03A-01W\t\n'
        "MYC\tNonsense_Mutation\tTCGA-AB-0009-03A-01W\t\n",
    )
    write_file("case_lists/cases_sequenced.txt", "case_list_ids: TCGA-AB-0003-03\n")
    mutations = io.read_mutations(maf, [f"TCGA-AB-000{n}" for n in range(1, 5)])
    assert mutations.drop(columns="panel").fillna("").to_numpy().tolist() == [
        ["TCGA-AB-0001", "TP53", "Missense_Mutation"],
        ["TCGA-AB-0002", "", ""],
        ["TCGA-AB-0003", "", ""],
    ]


def test_gmt_is_parsed(write_file):
    sets = io.read_gene_sets(write_file("sets.gmt", "one\t\tA\tB\tA\t\t\r\n\ntwo\thttp://example.org\tC\n"))
    assert sets == {"one": ["A", "B"], "two": ["C"]}
    with pytest.raises(InputError, match="holds no gene sets"):
        io.read_gene_sets(write_file("sets.csv", "one,A,B\n"))
    with pytest.raises(InputError, match="`mutations`"):
        io.read_gene_sets(write_file("x.maf", "Hugo_Symbol\tCenter\tTumor_Sample_Barcode\nTP53\there\ta\n"))


def test_several_causes_of_death(parse_clinical):
    text = "id,OS_DAYS,VITAL_STATUS\na,1,Living\nb,2,Died of Disease\nc,3,Died of Other Causes\n"
    for event_value in (None, "Died of Disease,Died of Other Causes", ["Died of Disease", "Died of Other Causes"]):
        assert parse_clinical(text, event_value=event_value).endpoints["os"].event.tolist() == [False, True, True]
    assert list(parse_clinical(text, event_value="Died of Disease").endpoints) == ["dss"]


def test_missing_follow_up_of_the_living_gives_no_endpoint(parse_clinical):
    rows = "".join(f"s{n},Dead,{n},'--\n" if n % 3 == 0 else f"s{n},Alive,'--,'--\n" for n in range(30))
    result = parse_clinical("id,vital_status,days_to_death,days_to_last_follow_up\n" + rows, None)
    assert not result.endpoints
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["survival_not_used"]


def test_primary_diagnosis_takes_precedence(parse_clinical):
    header = "cases.submitter_id,diagnoses.diagnosis_is_primary_disease,age,stage\n"
    table = parse_clinical(header + "a,false,40,I\na,true,60,'--\nb,true,50,II\nb,false,51,'--\nc,'--,70,I\n").table
    assert table[["age", "stage"]].fillna("").to_numpy().tolist() == [[60, ""], [50, "II"], [70, "I"]]


def test_extra_header_rows_are_skipped(parse_clinical):
    header = "patient,status,time,age\npatient,vital_status,days,years\nCDE_ID:1,CDE_ID:5,CDE_ID:3,CDE_ID:4\n"
    assert get_survival(parse_clinical(header + "a,Dead,5,60\nb,Alive,7,61\n")) == {"a": (5, True), "b": (7, False)}


def test_minus_beside_plus_is_a_category(parse_clinical):
    table = parse_clinical("id,er,age\na,+,50\nb,-,-\nc,-,60\n").table
    assert (table["er"].tolist(), table["age"].count()) == (["+", "-", "-"], 2)


@pytest.mark.parametrize("header", ["age", "score"])
def test_numeric_variable_is_not_an_id_column(header, parse_clinical):
    text = f"{header},time,event\n" + "".join(f"{n // 2},{n},1\n" for n in range(20))
    with pytest.raises(InputError, match="no id column"):
        parse_clinical(text, list(map(str, range(20))))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_large_table_joins_positional_ids(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "MIN_ARROW_BYTES", 0)
    frame = pd.DataFrame(
        {"sample": [3, 1, 0, 9], "time": [3.5, None, 0.5, 9], "status": ["Dead", "Alive", "Alive", "Dead"]}
    )
    getattr(frame, f"to_{suffix}")(tmp_path / f"x.{suffix}", index=False)
    samples = pd.RangeIndex(5)
    result = io.read_clinical(tmp_path / f"x.{suffix}", samples)
    pd.testing.assert_index_equal(result.table.index, samples, exact=True)
    assert get_survival(result) == {0: (0.5, False), 3: (3.5, True)}


def test_noise_label_is_no_label(write_file):
    assert io.read_labels(write_file("x.csv", "sample,cluster\na,0\nb,-1\n")).to_dict() == {"a": "0"}


def test_only_somatic_coding_mutations_of_the_same_sample_count(write_file):
    rows = {
        "CODING": "01,missense_variant;splice_region_variant,Somatic",
        "SYNONYMOUS": "01,splice_region_variant;synonymous_variant,Somatic",
        "NONCODING": "01,non_coding_transcript_exon_variant,Somatic",
        "GERMLINE": "01,missense_variant,Germline",
        "METASTASIS": "06,missense_variant,Somatic",
    }
    path = write_file(
        "x.csv",
        "gene,sample,effect,Mutation_Status\n" + "".join(f"{gene},TCGA-AB-0001-{row}\n" for gene, row in rows.items()),
    )
    for sample, expected in (
        ("TCGA-AB-0001-01", "CODING"),
        ("TCGA-AB-0001", "CODING"),
        ("TCGA-AB-0001-06", "METASTASIS"),
    ):
        assert io.read_mutations(path, [sample])["gene"].tolist() == [expected]


@pytest.mark.parametrize("has_definitions", [True, False])
def test_maf_as_omic_respects_gene_panels(has_definitions, write_file, tmp_path, read_omic):
    path = write_file("data_mutations.txt", "Hugo_Symbol\tTumor_Sample_Barcode\nTP53\ta\nTP53\ta\nTP53\tb\nMYC\tb\n")
    assert read_omic(path).matrix.is_sparse
    write_file("data_gene_panel_matrix.txt", "SAMPLE_ID\tmutations\na\tsmall\nb\tlarge\nc\tlarge\n")
    for name, genes in {"small": "TP53", "large": "TP53\tMYC"}.items() if has_definitions else ():
        write_file(f"data_gene_panel_{name}.txt", f"stable_id: {name}\ngene_list: {genes}\n")
    expected = {"MYC": {"a": -1, "b": 1, "c": 0}, "TP53": {"a": 1, "b": 1, "c": 0}}
    assert read_omic(path).to_frame().fillna(-1).to_dict() == expected
    assert io.read_mutations(tmp_path).attrs["panels"]["small"] == {"TP53"}
