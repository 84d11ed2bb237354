"""The papers' case studies of single diseases."""

import pandas as pd

from experiments.data import (
    ALPHA,
    DATA,
    METHODS,
    PEERS,
    build_table,
    compute_ari,
    compute_survival_p_value,
    get_labels,
    read_cohort,
)
from omitype import assess, io

THREE_YEARS_IN_DAYS = 3 * 365.25


def analyze_aml() -> list[pd.DataFrame]:
    name, cohort = "tcga_laml", read_cohort("tcga_laml")
    fab_classes = cohort.clinical.table["label"].dropna()
    mutations = io.read_mutations(DATA / "formats" / "tcga_laml.maf.gz", cohort.samples)
    columns = {}
    for method in METHODS:
        labels = get_labels(name, method)
        m3_counts = assess.cross_table(labels, fab_classes)["M3"]
        enriched_genes = assess.mutation_enrichment(labels, mutations).query(f"q_value < {ALPHA}")["gene"]
        columns[method] = {
            "Subtypes": labels.nunique(),
            f"M3 patients in one subtype, of {m3_counts.sum()}": m3_counts.max(),
            "Size of that subtype": (labels == m3_counts.idxmax()).sum(),
            "Enriched mutations": ", ".join(sorted(set(enriched_genes))),
        } | {
            f"Log-rank p of {omic} alone": f"{compute_survival_p_value(name, get_labels(name, method, omic)):.2g}"
            for omic in cohort
        }
    return [build_table(columns)]


def analyze_glioma() -> list[pd.DataFrame]:
    name, clinical = "tcga_gbmlgg", read_cohort("tcga_gbmlgg").clinical
    endpoint, idh_classes = clinical.endpoints["os"], clinical.table["label"].dropna()

    def summarize_subtypes(labels: pd.Series) -> dict[str, object]:
        survival = assess.survival_table(labels, endpoint.time, endpoint.event, {"alive": THREE_YEARS_IN_DAYS})["alive"]
        high_risk_samples = labels.index[labels == survival.idxmin()]
        wild_type_fraction = (idh_classes[idh_classes.index.isin(high_risk_samples)] == "IDHwt").mean()
        return {
            "Subtypes": labels.nunique(),
            "Cox p": f"{compute_survival_p_value(name, labels, 'cox_p_value'):.0e}",
            "Three-year survival, best subtype": f"{survival.max():.0%}",
            "Three-year survival, worst subtype": f"{survival.min():.0%}",
            "Patients in the worst subtype": len(high_risk_samples),
            "IDH wild type in the worst subtype": f"{wild_type_fraction:.0%}",
            "ARI with the IDH and 1p/19q classes": f"{compute_ari(labels, idh_classes):.2f}",
        }

    # The worst of many subtypes is more extreme than the worst of the paper's three.
    default_columns = {method: summarize_subtypes(get_labels(name, method)) for method in (*METHODS, *PEERS)}
    fixed_columns = {method: summarize_subtypes(get_labels(name, method, n_clusters=3)) for method in METHODS}
    return [build_table(default_columns, "Defaults"), build_table(fixed_columns, "`n_clusters=3`").iloc[1:]]


def analyze_breast_cancer() -> list[pd.DataFrame]:
    columns = {}
    for method in (*METHODS, *PEERS):
        columns[method] = {
            f"`{name}`": f"{compute_ari(get_labels(name, method), read_cohort(name).clinical.table['label']):.2f}"
            for name in ("tcga_brca", "jive_brca", "mixomics_brca")
        }
    return [build_table(columns, "ARI with PAM50")]
