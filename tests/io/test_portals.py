"""Directories, and the layouts of cBioPortal, UCSC Xena, Firehose, GDC, GEO and GCT."""

import shutil

import pytest

from omitype import InputError, io
from omitype.io import limits


def format_tsv(*rows):
    return "".join("\t".join(row.split(",")) + "\n" for row in rows)


def test_directory_skips_non_omic_files(frame, write_file, tmp_path):
    for name in ("mrna.csv", "protein.tsv"):
        write_file(f"study/{name}", frame.to_csv())
    outcomes = frame[[]].assign(time=range(12), event=[0, 1] * 6)
    write_file("study/clinical.csv", outcomes.to_csv())
    non_omic_files = {
        "table2.csv": outcomes.to_csv(),
        "turned.csv": outcomes.T.to_csv(),
        "pam50.csv": frame[[]].assign(pam50=[1, 2] * 6).to_csv(),
        "known.csv": frame[[]].assign(subtype=range(12), confidence=0.5).to_csv(),
        "tools.csv": frame[[]].assign(nemo=[1, 2] * 6, pins=[3, 1, 1] * 4).to_csv(),
        "theirs.csv": frame[[]].assign(nemo_cluster=range(12), silhouette=0.5).to_csv(),
        "calls.txt": format_tsv("Hugo_Symbol,Tumor_Sample_Barcode", "TP53,a-0"),
        "sets.gmt": format_tsv("one,,A,B"),
        "README": "Made in 2020, from 12 patients.\n",
        "about.txt": "These are the files.\nThey were made in 2020, from 12 patients.\n",
        "empty.txt": "",
        "plot.png": b"\x89PNG\0",
        "results/summary.json": "{}",
    }
    for name, content in non_omic_files.items():
        write_file(f"study/{name}", content)
    io.write_store(io.read(tmp_path / "study/mrna.csv"), tmp_path / "study/cohort.zarr")
    cohort = io.read(tmp_path / "study")
    assert list(cohort) == ["mrna", "protein"]
    assert cohort.clinical.endpoints["os"].event.sum() == 6
    assert len(cohort.notes) == len(non_omic_files) + 1


def test_invalid_omic_in_directory_raises(frame, write_file, tmp_path):
    write_file("mrna.csv", frame.to_csv())
    write_file("protein.csv", frame.to_csv().replace("113.16", "high"))
    with pytest.raises(InputError, match=r"protein\.csv: 'high'"):
        io.read(tmp_path)


def test_directory_nesting_limit(frame, write_file, tmp_path):
    write_file("a/" * (limits.MAX_NESTING_DEPTH + 1) + "mrna.csv", frame.to_csv())
    assert list(io.read(tmp_path / "a")) == ["mrna"]
    with pytest.raises(InputError, match="nested deeper than the limit"):
        io.read(tmp_path)


@pytest.mark.parametrize("archive_format", [None, "gztar", "zip"])
def test_cbioportal_study(archive_format, write_file, tmp_path):
    rows = "Hugo_Symbol,Entrez_Gene_Id,Cytoband,T1,T2,T3,T4", "TP53,7157,17p13,1,2,3,4", ",100,1q21,5,6,7,NA"
    for name in ("data_cna", "data_mrna_seq_v2_rsem", "data_mrna_seq_v2_rsem_zscores_ref_all_samples"):
        write_file(f"study/{name}.txt", format_tsv(*rows))
    preamble = ["#A,B,C"] * 4
    write_file(
        "study/data_clinical_sample.txt",
        format_tsv(*preamble, "PATIENT_ID,SAMPLE_ID,SITE", "P,T1,x", "P,T2,y", "Q,T3,x", "R,T4,x"),
    )
    patients = "PATIENT_ID,OS_STATUS,OS_MONTHS", "P,1:DECEASED,3.5", "Q,0:LIVING,20", "R,1:DECEASED,"
    write_file("study/data_clinical_patient.txt", format_tsv(*preamble, *patients))
    for name in ("meta_study.txt", "data_cna_hg19.seg", "data_timeline_status.txt", "case_lists/cases_all.txt"):
        write_file(f"study/{name}", "a: b\n")
    path = (
        shutil.make_archive(tmp_path / "study", archive_format, tmp_path, "study")
        if archive_format
        else tmp_path / "study"
    )
    cohort = io.read(path)
    assert list(cohort) == ["data_cna", "data_mrna_seq_v2_rsem"]
    assert cohort["data_cna"].to_frame()["TP53"].to_dict() == {"T1": 1, "T2": 2, "T3": 3, "T4": 4}
    assert cohort["data_cna"].origin.startswith(str(path))
    survival = cohort.clinical.endpoints["os"]
    assert (survival.time.to_dict(), survival.unit) == ({"T1": 3.5, "T3": 20}, "months")
    assert cohort.clinical.table.loc["T2", "OS_MONTHS"] == 3.5
    assert any("1 left out with no time or no status: 'T4'" in note for note in cohort.clinical.notes)


def test_xena(write_file):
    matrix = format_tsv("sample,TCGA-AB-0001-01,TCGA-AB-0001-11,TCGA-AB-0002-06", "AAK1,9.5,8.5,7.5", "ABO,0.0,1.5,2.5")
    survival = format_tsv(
        "sample,_PATIENT,OS,OS.time",
        "TCGA-AB-0001-11,TCGA-AB-0001,1,50",
        "TCGA-AB-0001-01,TCGA-AB-0001,1,50",
        "TCGA-AB-0002-06,TCGA-AB-0002,0,70",
    )
    for selection in ("tumour", "all"):
        cohort = io.read(
            write_file("HiSeqV2", matrix), clinical=write_file("survival.txt", survival), tcga_samples=selection
        )
        assert cohort["HiSeqV2"].to_frame().loc["TCGA-AB-0001-01"].tolist() == [9.5, 0]
        assert cohort.clinical.endpoints["os"].time.to_dict() == {"TCGA-AB-0001-01": 50, "TCGA-AB-0002-06": 70}


FIRST_BARCODE, SECOND_BARCODE = "TCGA-AB-0001-03A-01T-0734-13", "TCGA-AB-0002-03A-01T-0734-13"


def test_firehose(write_file, read_omic):
    text = format_tsv(
        f"Hybridization REF,{FIRST_BARCODE},{SECOND_BARCODE}",
        "gene_id,normalized_count,normalized_count",
        "?|100130426,0,1.5",
        "A1BG|1,2,3",
    )
    omic = read_omic(write_file("rsem.data.txt", text))
    assert omic.to_frame().to_dict("list") == {"?|100130426": [0, 1.5], "A1BG|1": [2, 3]}
    assert list(omic.symbols) == ["?", "A1BG"]


def test_firehose_with_several_columns_for_each_sample(write_file, read_omic):
    second = "miRNA_ID" + ",read_count,reads_per_million_miRNA_mapped,cross-mapped" * 2
    path = write_file(
        "mirna.txt",
        format_tsv(
            "Hybridization REF" + f",{FIRST_BARCODE}" * 3 + f",{SECOND_BARCODE}" * 3,
            second,
            "a,1,2,N,3,4,Y",
            "b,5,6,N,7,8,N",
        ),
    )
    assert read_omic(path).to_frame().to_dict("list") == {"a": [1, 3], "b": [5, 7]}
    assert read_omic(path, measurement="reads_per_million_miRNA_mapped").to_frame()["a"].tolist() == [2, 4]


@pytest.fixture
def gdc_cart(write_file, tmp_path):
    sheet = ["File ID,File Name,Data Category,Data Type,Project ID,Case ID,Sample ID,Sample Type"]
    samples = [("C1", "C1-b", "Metastatic"), ("C1", "C1-c", "Primary Tumor"), ("C1", "C1-a", "Solid Tissue Normal")]
    for n, (case, sample, tissue) in enumerate([*samples, ("C2", "C2-a", "Primary Tumor")]):
        sheet.append(f"r{n},counts.tsv,Transcriptome,Gene Expression Quantification,X,{case},{sample},{tissue}")
        sheet.append(f"m{n},betas.txt,Methylation,Methylation Beta Value,X,{case},{sample},{tissue}")
        header = "gene_id,gene_name,gene_type,unstranded,stranded_first,tpm_unstranded"
        rows = "N_unmapped,,,900,900,", f"ENSG1.1,TP53,coding,{n},7,{n}.5", "ENSG2.1,MYC,coding,10,7,0.5"
        write_file(f"gdc/download/r{n}/counts.tsv", format_tsv("# gene-model: GENCODE v36", header, *rows))
        write_file(f"gdc/download/m{n}/betas.txt", format_tsv(*["cg1,NA", f"cg2,0.{n}"][:: -1 if n == 3 else 1]))
    write_file("gdc/gdc_sample_sheet.2025-01-01.tsv", format_tsv(*sheet))
    columns = "cases.case_id,cases.submitter_id,demographic.vital_status,demographic.days_to_death"
    rows = "u1,C1,Dead,300,'--,drug", "u1,C1,Dead,300,'--,radiation", "u2,C2,Alive,'--,100,drug"
    write_file(
        "gdc/clinical.tsv", format_tsv(f"{columns},diagnoses.days_to_last_follow_up,treatments.treatment_type", *rows)
    )
    visits = "u1,C1,200", "u2,C2,800", "u2,C2,'--", "u2,C2,40"
    write_file(
        "gdc/follow_up.tsv", format_tsv("cases.case_id,cases.submitter_id,follow_ups.days_to_follow_up", *visits)
    )
    return tmp_path / "gdc"


def test_gdc(gdc_cart):
    cohort = io.read(gdc_cart)
    assert cohort["mrna"].to_frame().to_dict() == {"ENSG1.1": {"C1": 1, "C2": 3}, "ENSG2.1": {"C1": 10, "C2": 10}}
    assert list(cohort["mrna"].symbols) == ["TP53", "MYC"]
    assert cohort["methylation"].to_frame()["cg2"].tolist() == pytest.approx([0.1, 0.3])
    survival = cohort.clinical.endpoints["os"]
    assert (survival.time.tolist(), survival.event.tolist(), survival.unit) == ([300, 800], [True, False], "days")


def test_gdc_measurements_and_missing_files(gdc_cart):
    cohort = io.read(gdc_cart / "gdc_sample_sheet.2025-01-01.tsv", measurement={"mrna": "tpm_unstranded"})
    assert cohort["mrna"].to_frame()["ENSG1.1"].tolist() == [1.5, 3.5]
    with pytest.raises(InputError, match="one file of a GDC download"):
        io.read(gdc_cart / "download/r1/counts.tsv")
    (gdc_cart / "download/r1/counts.tsv").unlink()
    with pytest.raises(InputError, match=r"lists r1/counts\.tsv, which is not beside it"):
        io.read(gdc_cart)


def test_htseq_summary_rows_are_dropped(write_file, read_omic):
    omic = read_omic(
        write_file("counts.tsv", format_tsv("gene,s1,s2", "A,1,2", "__no_feature,90,80", "__ambiguous,5,5"))
    )
    assert list(omic.features) == ["A"]


GEO_HEADER = (
    '!Series_title,"A study"',
    "",
    '!Sample_geo_accession,"GSM1","GSM2","GSM3"',
    '!Sample_characteristics_ch1,"age: 50","stage: II","age: 70"',
    '!Sample_characteristics_ch1,"stage: I","","status: relapse"',
    '!Sample_characteristics_ch1,"time: 5","","time: 4"',
    '!Sample_characteristics_ch1,"status: cured","",""',
    "!series_matrix_table_begin",
    '"ID_REF","GSM1","GSM2","GSM3"',
)


def test_geo(write_file):
    rows = [f'"p{n}",{n},,null' for n in range(400)]
    cohort = io.read(write_file("GSE1.txt", format_tsv(*GEO_HEADER, *rows, '"last",1,2,3', "!series_matrix_table_end")))
    assert cohort["GSE1"].shape == (3, 401)
    assert cohort["GSE1"].to_frame()["last"].tolist() == [1, 2, 3]
    table = cohort.clinical.table
    assert table["age"].dropna().to_dict() == {"GSM1": 50, "GSM3": 70}
    assert table["stage"].dropna().to_dict() == {"GSM1": "I", "GSM2": "II"}
    assert "Survival is not used" in cohort.clinical.notes[-1]


def test_geo_without_values_is_accepted_as_clinical(write_file):
    path = write_file("GSE1.txt", format_tsv(*GEO_HEADER[:5], *GEO_HEADER[7:], "!series_matrix_table_end"))
    with pytest.raises(InputError, match=r"has no values.*supplementary"):
        io.read(path)
    assert io.read_clinical(path).table.loc["GSM2", "stage"] == "II"


def test_gct_metadata_is_not_data(write_file):
    rows = "#1.3", "2,2,1,2", "id,weight,s1,s2", "dose,na,10,20", "tissue,N/A,x,y", "g1,7,1,2", "g2,8,3,4"
    cohort = io.read(write_file("x.gct", format_tsv(*rows)))
    assert cohort["x"].to_frame().to_dict() == {"g1": {"s1": 1, "s2": 2}, "g2": {"s1": 3, "s2": 4}}
    assert cohort.clinical.table.to_dict("list") == {"dose": [10, 20], "tissue": ["x", "y"]}
    with pytest.raises(InputError, match="declares 2 × 2 values and holds 1 × 2"):
        io.read(write_file("x.gct", format_tsv(*rows[:-1])))


def test_truncated_geo_matrix_is_rejected(write_file):
    with pytest.raises(InputError, match="truncated: it lacks !series_matrix_table_end"):
        io.read(write_file("GSE1.txt", format_tsv(*GEO_HEADER, "a,1,2,3", "b,4,5,6")))


def test_cbioportal_meta_files_select_one_profile_per_assay(write_file, tmp_path):
    matrix = format_tsv("Hugo_Symbol,T1,T2,T3", "TP53,1,2,3", "MYC,4,5,6")
    profiles = {
        "data_cna": None,
        "data_log2_cna": None,
        "data_methylation_hm450": None,
        "data_methylation_hm450_normals": None,
        "data_assay": "MRNA_EXPRESSION\ndatatype: CONTINUOUS",
        "data_a": "MRNA_EXPRESSION\ndatatype: Z-SCORE",
        "data_origin": "GENERIC_ASSAY\ngeneric_assay_type: GENETIC_ANCESTRY",
    }
    for stem, description in profiles.items():
        write_file(f"{stem}.txt", matrix)
        if description:
            write_file(f"meta_{stem}.txt", f"data_filename: {stem}.txt\ngenetic_alteration_type: {description}\n")
    write_file("data_drug_ic50.txt", format_tsv("ENTITY_STABLE_ID,NAME,T1,T2,T3", "d,drug,>8,1.5,2"))
    assert list(io.read(tmp_path)) == ["data_assay", "data_cna", "data_methylation_hm450"]
    assert list(io.read(tmp_path, measurement="log2_cna")) == ["data_assay", "data_log2_cna", "data_methylation_hm450"]


def test_gdc_workflows_and_platforms(write_file, tmp_path):
    sheet = ["File ID,File Name,Data Type,Case ID,Sample ID,Tissue Type"]
    for index in range(6):
        for workflow, value in {"ascat3": 3, "absolute": 4}.items() if index else [("ascat3", 3)]:
            name = f"TCGA-LUAD.{index * value}-ab.{workflow}.gene_level_copy_number.tsv"
            sheet.append(f"{workflow}{index},{name},Gene Level Copy Number,C{index},C{index}-a,Tumor")
            write_file(f"{workflow}{index}/{name}", format_tsv("gene_id,copy_number", f"ENSG1,{value}"))
        sheet.append(f"m{index},betas.txt,Methylation Beta Value,C{index},C{index}-a,Tumor")
        write_file(f"m{index}/betas.txt", format_tsv(*(f"cg{probe},0.5" for probe in range(9 if index % 2 else 3))))
    write_file("gdc_sample_sheet.tsv", format_tsv(*sheet))
    write_file("exposure.tsv", format_tsv("project.project_id,cases.case_id,cases.submitter_id,exposures.years"))
    write_file("pathology_detail.tsv", format_tsv("cases.case_id,cases.submitter_id,nodes", "u1,C1,5", "u2,C2,7"))
    cohort = io.read(tmp_path)
    assert (list(cohort), cohort["cnv"].to_frame()["ENSG1"].tolist()) == (["cnv", "methylation"], [3] * 6)
    assert (cohort["methylation"].shape, cohort["methylation"].source_files.nunique()) == ((6, 3), 2)
    assert io.read(tmp_path, measurement={"cnv": "absolute"})["cnv"].to_frame()["ENSG1"].tolist() == [4] * 5


def test_file_roles(frame, write_file, tmp_path):
    contents = {
        "omic": frame.to_csv(),
        "clinical": "sample,time,event\na-0,5,1\na-1,7,0\n",
        "mutations": format_tsv("Hugo_Symbol,Tumor_Sample_Barcode", "TP53,a-0"),
        "gene_sets": format_tsv("one,http://example.org,A,B", "two,http://example.org,C,D"),
    }
    for role, content in contents.items():
        assert io.inspect_file(write_file("table.txt", content)).role == role
    for name, role in {"mrna.csv": "omic", "calls.maf": "mutations", "sets.gmt": "gene_sets"}.items():
        write_file(f"study/{name}", contents[role])
    archive = shutil.make_archive(tmp_path / "study", "zip", tmp_path, "study")
    assert io.inspect_file(archive) == io.FileInfo("omic", ("mrna",), (), ("mutations", "gene_sets"))
    assert (list(io.read_gene_sets(archive)), len(io.read_mutations(archive))) == (["one", "two"], 1)
