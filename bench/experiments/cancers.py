"""Agreement with published subtypes, survival and clinical associations across cancers, with default parameters."""

import numpy as np
import pandas as pd

from experiments.data import (
    ALPHA,
    CANCERS,
    DATA,
    METHODS,
    NEMO_PAPER_CANCERS,
    PEERS,
    build_table,
    compute_ari,
    compute_survival_p_value,
    format_survival_score,
    get_labels,
    read_cohort,
)
from omitype import assess

CLINICAL_VARIABLES = ["age", "sex", "stage", "grade"]


def compare_published_subtypes() -> list[pd.DataFrame]:
    tables = {path.stem: read_cohort(path.stem).clinical.table for path in sorted(DATA.glob("peer-labels/*.csv"))}
    truths = {name: table["label"].dropna() for name, table in tables.items() if "label" in table}
    columns = {}
    for method in ("NEMO", "SMRT", *PEERS):
        scores = [compute_ari(get_labels(name, method), truth) for name, truth in truths.items()]
        columns[method] = {f"Mean ARI over {len(scores)} cohorts": f"{np.mean(scores):.3f}"}
    return [build_table(columns)]


def compare_cancer_types() -> list[pd.DataFrame]:
    truth, columns = read_cohort("tcga_pancancer").clinical.table["label"].dropna(), {}
    for method in ("NEMO", "SMRT"):
        labels = get_labels("tcga_pancancer", method)
        columns[method] = {"Subtypes": labels.nunique(), "ARI": f"{compute_ari(labels, truth):.2f}"}
    return [build_table(columns)]


def compare_survival() -> list[pd.DataFrame]:
    p_value_columns, summary_columns = {}, {}
    for method in (*METHODS, *PEERS):
        labels = {name: get_labels(name, method) for name in CANCERS}
        p_values = pd.Series({name: compute_survival_p_value(name, labels[name]) for name in CANCERS})
        paper_p_values = p_values[list(NEMO_PAPER_CANCERS)]
        p_value_columns[method] = {f"`{name}`": f"{p_value:.2g}" for name, p_value in paper_p_values.items()}
        summary_columns[method] = {
            "These ten: mean −log10 p": format_survival_score(paper_p_values),
            "These ten: significant": (paper_p_values < ALPHA).sum(),
            "These ten: mean subtypes": f"{np.mean([labels[name].nunique() for name in NEMO_PAPER_CANCERS]):.1f}",
            f"All {len(CANCERS)}: mean −log10 p": format_survival_score(p_values),
            f"All {len(CANCERS)}: significant": (p_values < ALPHA).sum(),
        }
    return [build_table(p_value_columns, "Log-rank p"), build_table(summary_columns)]


def compare_clinical_associations() -> list[pd.DataFrame]:
    columns = {}
    for method in (*METHODS, *PEERS):
        tests = pd.concat({name: _test_variables(name, method) for name in CANCERS}, names=["cancer"]).reset_index()
        sex, age, stage, grade = (tests[tests["variable"] == name] for name in ("sex", "age", "stage", "grade"))
        is_in_paper = tests["cancer"].isin(NEMO_PAPER_CANCERS) & (tests["variable"] != "grade")
        n_enriched = (is_in_paper & (tests["p_adjusted"] < ALPHA)).sum()
        columns[method] = {
            "Ten cancers: mean enriched, of age, sex and stage": f"{n_enriched / len(NEMO_PAPER_CANCERS):.1f}",
            "Sex: cancers with Fisher's p < 0.05": (sex["fisher_p_value"] < ALPHA).sum(),
            "Age: cancers with ANOVA's p < 0.05": (age["anova_p_value"] < ALPHA).sum(),
            "Stage: median NMI": f"{stage['nmi'].median():.3f}",
            "Grade: median NMI": f"{grade['nmi'].median():.3f}",
        }
    return [build_table(columns)]


def compare_single_omics() -> list[pd.DataFrame]:
    columns = {}
    for method in METHODS:
        p_values = []
        for name, omic in ((cancer, omic) for cancer in CANCERS for omic in read_cohort(cancer)):
            omic_labels = get_labels(name, method, omic)
            # Both tests use the omic's own patients, so that they have equal power.
            joint_labels = get_labels(name, method)[omic_labels.index]
            p_values.append([compute_survival_p_value(name, labels) for labels in (omic_labels, joint_labels)])
        single_median, joint_median = np.median(p_values, axis=0)
        columns[method] = {"One omic": f"{single_median:.2g}", "All omics": f"{joint_median:.2g}"}
    return [build_table(columns, "Median log-rank p")]


def _test_variables(name: str, method: str) -> pd.DataFrame | None:
    labels, variables = get_labels(name, method), read_cohort(name).clinical.table.filter(CLINICAL_VARIABLES)
    return assess.clinical_tests(labels, variables) if labels.nunique() > 1 else None
