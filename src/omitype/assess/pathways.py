"""Gene set enrichment among each subtype's markers, by GSEApy's multilevel algorithm (FGSEA)."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from omitype.assess.effects import DISCRETE_DATA_TYPES, EffectSizes, compute_effect_sizes, marker_values
from omitype.assess.failures import NotApplicableError
from omitype.assess.subtypes import as_subtypes, sample_subtypes, select_samples
from omitype.formatting import format_examples
from omitype.identifiers.features import strip_feature_versions
from omitype.preprocessing import PreprocessedOmic
from omitype.runtime import progress

MIN_GENES = 5
MAX_GENES = 500
MIN_P_VALUE = 1e-10
# An omic is segmented if its median feature has this correlation with some other feature, within subtypes.
MIN_SEGMENT_CORRELATION = 0.9
MIN_CORRELATION_SAMPLES = 30
MAX_CORRELATION_SAMPLES = 200
MAX_CORRELATION_FEATURES = 10_000
N_PROBE_FEATURES = 200

type GeneSets = Mapping[str, Collection[str]]


def pathway_enrichment(
    labels: pd.Series, prepared: Mapping[str, PreprocessedOmic], gene_sets: GeneSets, *, seed: int = 0
) -> pd.DataFrame:
    """Find the gene sets at either end of each subtype's features, ranked by Cohen's d.

    Copy number is not tested, since neighboring genes share their values: neither are discrete calls, nor any omic
    whose typical feature nearly duplicates another.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    prepared : mapping of str to PreprocessedOmic
        As in a fitted estimator's ``prepared_``.
    gene_sets : mapping of str to collection of str
        Gene symbols or ids by the name of their set.
    seed : int, default=0
        Seeds the test.

    Returns
    -------
    DataFrame
        ``omic``, ``subtype``, ``gene_set``, ``n_genes``, ``nes`` (positive if the set is higher in the subtype),
        ``p_value``, ``q_value`` (within one omic and subtype) and ``leading_genes``. ``attrs["notes"]`` gives each
        omic's overlap with the sets.

    References
    ----------
    Korotkevich G, Sukhov V, Budin N, et al. Fast gene set enrichment analysis. bioRxiv 060012, 2021.
    """
    subtypes = as_subtypes(labels)
    effects_by_omic = {name: compute_effect_sizes(subtypes, omic, seed) for name, omic in prepared.items()}
    return run_enrichment(subtypes, prepared, effects_by_omic, gene_sets, seed)


def run_enrichment(
    subtypes: pd.Series,
    prepared: Mapping[str, PreprocessedOmic],
    effects_by_omic: Mapping[str, EffectSizes],
    gene_sets: GeneSets,
    seed: int,
) -> pd.DataFrame:
    normalized_sets = {name: {str(gene).upper() for gene in genes} for name, genes in gene_sets.items()}
    all_genes = set().union(*normalized_sets.values())
    tables, notes = [], []
    for name, effects in effects_by_omic.items():
        ranking = effects.cohens_d.groupby(_resolve_gene_names(effects, all_genes)).mean()  # one value for each gene
        measured_genes = all_genes.intersection(ranking.index)
        overlaps = {term: sorted(genes & measured_genes) for term, genes in normalized_sets.items()}
        max_genes = min(MAX_GENES, len(ranking) - 1)
        testable_sets = {term: genes for term, genes in overlaps.items() if MIN_GENES <= len(genes) <= max_genes}
        overlap = f"{len(measured_genes):,} of the {len(ranking):,} features of {name}"
        if not testable_sets:
            notes.append(f"{overlap} ({format_examples(effects.cohens_d.index)}) are in a gene set, too few to test.")
        elif prepared[name].data_type in DISCRETE_DATA_TYPES or _is_segmented(subtypes, prepared[name], seed):
            notes.append(
                f"{name} is not tested: its values are discrete calls or are shared by many genes, as in copy number, "
                "so a set of neighboring genes would appear enriched by position alone."
            )
        else:
            notes.append(
                f"{overlap} are in a gene set; {len(testable_sets):,} sets hold {MIN_GENES} to {MAX_GENES} of them "
                "and are tested."
            )
            with progress.track_stage(f"Testing gene sets in {name}") as advance:
                for n_done, (subtype, cohens_d) in enumerate(ranking.items(), 1):
                    tables.append(_run_prerank(cohens_d, testable_sets, seed).assign(omic=name, subtype=subtype))
                    advance(n_done / ranking.shape[1])
    if not tables:
        raise NotApplicableError(
            f"{' '.join(notes)} The sets name genes such as {format_examples(sorted(all_genes))}. "
            "They require an omic such as expression, with the same kind of id."
        )
    columns = ["omic", "subtype", "gene_set", "n_genes", "nes", "p_value", "q_value", "leading_genes"]
    table = pd.concat(tables, ignore_index=True)[columns]
    table.attrs["notes"] = notes
    return table


def _is_segmented(subtypes: pd.Series, omic: PreprocessedOmic, seed: int) -> bool:
    """Return whether the typical feature nearly duplicates another, which needs no genomic coordinates."""
    sample = sample_subtypes(select_samples(subtypes, omic.samples), MAX_CORRELATION_SAMPLES, seed)
    if len(sample) - sample.nunique() < MIN_CORRELATION_SAMPLES:
        return False
    features = omic.features[np.random.default_rng(seed).permutation(len(omic.features))[:MAX_CORRELATION_FEATURES]]
    residuals = marker_values(omic, features, sample.index).to_numpy(copy=True)
    codes = sample.cat.codes.to_numpy()
    for code in np.unique(codes):
        residuals[codes == code] -= residuals[codes == code].mean(axis=0)
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)
    correlations = residuals[:, :N_PROBE_FEATURES].T @ residuals
    np.fill_diagonal(correlations, 0)
    return bool(np.median(correlations.max(axis=1)) >= MIN_SEGMENT_CORRELATION)


def _resolve_gene_names(effects: EffectSizes, known_genes: set[str]) -> np.ndarray:
    """Return the features' names that match most genes: the symbols, the ids, or either part of `TP53|7157`."""
    ids = pd.Series(effects.cohens_d.index.astype(str)).str.upper()
    unversioned = pd.Series(strip_feature_versions(effects.cohens_d.index)).str.upper()
    candidates = [unversioned, *(unversioned.str.replace(pattern, "", regex=True) for pattern in (r"\|.*", r".*\|"))]
    if effects.symbols is not None:
        candidates.insert(0, pd.Series(effects.symbols, dtype=object).fillna("").astype(str).str.upper())
    names = max(candidates, key=lambda candidate: candidate.isin(known_genes).sum())
    return names.mask(names.isin(["", "?"]), ids).to_numpy()


def _run_prerank(cohens_d: pd.Series, gene_sets: dict[str, list[str]], seed: int) -> pd.DataFrame:
    import gseapy

    ranking = cohens_d.astype(float).sort_values(ascending=False, kind="stable")
    ranking -= np.arange(len(ranking)) * 1e-12  # GSEApy logs a warning about ties
    results = gseapy.prerank(
        ranking,
        gene_sets,
        method="multilevel",
        min_size=MIN_GENES,
        max_size=MAX_GENES,
        eps=MIN_P_VALUE,
        threads=CPU_COUNT,
        seed=seed,
        no_plot=True,
    ).res2d
    columns = {
        "gene_set": results["Term"],
        "n_genes": [len(gene_sets[term]) for term in results["Term"]],
        "nes": results["NES"].astype(float),
        "p_value": results["NOM p-val"].astype(float).clip(MIN_P_VALUE),
        "q_value": results["FDR q-val"].astype(float).clip(MIN_P_VALUE),
        "leading_genes": results["Lead_genes"],
    }
    return pd.DataFrame(columns).sort_values(["p_value", "gene_set"])
