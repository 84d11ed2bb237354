"""Mutated genes by subtype, among the sequenced patients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from omitype.assess.failures import NotApplicableError
from omitype.assess.subtypes import align_codes, as_subtypes, count_code_pairs, count_subtypes, select_samples
from omitype.formatting import format_examples

# Rarer genes cannot reach significance, and would only weaken the correction.
MIN_MUTATED_PATIENTS = 3
MIN_MUTATED_FRACTION = 0.02  # of the mean size of a subtype
MULTIPLE_EFFECTS = "Several"
UNTESTED = "Not tested"


def select_sequenced(labels: pd.Series, mutations: pd.DataFrame) -> pd.Series:
    """Return the subtypes of the samples that the mutation table lists."""
    subtypes, samples = as_subtypes(labels), pd.Index(mutations["sample"].unique())
    sequenced = select_samples(subtypes, samples)
    if sequenced.empty:
        raise NotApplicableError(
            f"No sample of the mutation table ({format_examples(samples)}) is among the labelled ones "
            f"({format_examples(subtypes.index)}). Use the same ids, or link them with `sample_map`."
        )
    return sequenced


def mutation_enrichment(labels: pd.Series, mutations: pd.DataFrame) -> pd.DataFrame:
    """Test each recurrently mutated gene in each subtype against the other samples, by Fisher's one-sided test.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    mutations : DataFrame
        ``sample`` and ``gene``, as from ``omitype.io.read_mutations``. A row without a gene marks a sequenced sample.
        A gene outside a sample's ``panel``, by ``attrs["panels"]``, is untested in that sample.

    Returns
    -------
    DataFrame
        One row for each ``gene`` and ``subtype``, most significant first: ``mutated``, ``sequenced``,
        ``mutated_in_rest``, ``sequenced_in_rest``, ``odds_ratio`` (with 0.5 added to each cell), ``p_value`` and
        Benjamini and Hochberg's ``q_value``.
    """
    subtypes = select_sequenced(labels, mutations)
    names, n_sequenced = subtypes.cat.categories, len(subtypes)
    pairs = _drop_calls_outside_panels(mutations)[["sample", "gene"]].dropna().drop_duplicates()
    gene_codes, genes = pd.factorize(pairs["gene"], sort=True)
    counts = count_code_pairs(gene_codes, align_codes(subtypes, pd.Index(pairs["sample"])), (len(genes), len(names)))
    sizes = np.tile(count_subtypes(subtypes).to_numpy(), (len(genes), 1))
    for samples, is_untested in _iter_panels(mutations, genes):
        sizes[is_untested] -= count_subtypes(select_samples(subtypes, samples)).to_numpy()
    min_mutated = max(MIN_MUTATED_PATIENTS, int(np.ceil(MIN_MUTATED_FRACTION * n_sequenced / len(names))))
    gene_indices, codes = cells = np.nonzero((counts.sum(axis=1, keepdims=True) >= min_mutated) & (sizes > 0))
    if not len(codes):
        raise NotApplicableError(f"No gene is mutated in {min_mutated} or more of {n_sequenced:,} sequenced patients.")
    mutated, sequenced = counts[cells], sizes[cells]
    rest_mutated = counts.sum(axis=1)[gene_indices] - mutated
    rest_sequenced = sizes.sum(axis=1)[gene_indices] - sequenced
    p_values = stats.hypergeom.sf(mutated - 1, sequenced + rest_sequenced, mutated + rest_mutated, sequenced)
    p_values = p_values.clip(np.finfo(float).tiny, 1)
    columns = {
        "gene": genes[gene_indices],
        "subtype": pd.Categorical.from_codes(codes, names),
        "mutated": mutated,
        "sequenced": sequenced,
        "mutated_in_rest": rest_mutated,
        "sequenced_in_rest": rest_sequenced,
        "odds_ratio": _compute_odds(mutated, sequenced) / _compute_odds(rest_mutated, rest_sequenced),
        "p_value": p_values,
        "q_value": stats.false_discovery_control(p_values),
    }
    table = pd.DataFrame(columns).sort_values(["p_value", "mutated"], ascending=[True, False], ignore_index=True)
    n_unlisted = len(as_subtypes(labels)) - n_sequenced
    table.attrs["notes"] = [
        f"{n_sequenced:,} samples are in the mutation table"
        + (f"; the other {n_unlisted:,} count as not sequenced, never as wild type." if n_unlisted else "."),
        f"Genes that are mutated in at least {min_mutated} of them are tested.",
    ]
    return table


def _iter_panels(mutations: pd.DataFrame, genes: pd.Index) -> Iterator[tuple[pd.Index, np.ndarray]]:
    """Yield each gene panel's samples, and a mask of the `genes` that the panel lacks."""
    for panel, panel_genes in mutations.attrs.get("panels", {}).items():
        yield pd.Index(mutations["sample"][mutations["panel"] == panel].unique()), ~genes.isin(panel_genes)


def _drop_calls_outside_panels(mutations: pd.DataFrame) -> pd.DataFrame:
    """Such a call has no matching wild-type calls, so it must not count."""
    is_outside = np.zeros(len(mutations), bool)
    for samples, is_untested in _iter_panels(mutations, pd.Index(mutations["gene"])):
        is_outside |= is_untested & mutations["sample"].isin(samples).to_numpy()
    return mutations[~is_outside]


def _compute_odds(mutated: np.ndarray, sequenced: np.ndarray) -> np.ndarray:
    """Return the odds with the Haldane–Anscombe correction, which keeps their ratio finite."""
    return (mutated + 0.5) / (sequenced - mutated + 0.5)


def mutation_matrix(mutations: pd.DataFrame, genes: pd.Index, samples: pd.Index) -> pd.DataFrame:
    """Tabulate the effect of each sample's mutations in some genes.

    Parameters
    ----------
    mutations : DataFrame
        ``sample``, ``gene`` and optionally ``effect``.
    genes : Index
        The columns.
    samples : Index
        The rows, which must have been sequenced.

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)
        The effect, ``"Several"`` for more than one kind, ``"Not tested"`` outside the sample's panel, or NaN for none.
    """
    calls = mutations[mutations["gene"].isin(genes) & mutations["sample"].isin(samples)]
    calls = calls.reindex(columns=["sample", "gene", "effect"]).astype(object)
    calls = calls.assign(effect=calls["effect"].where(calls["effect"].notna(), "Mutation")).drop_duplicates()
    calls.loc[calls.duplicated(["sample", "gene"], keep=False), "effect"] = MULTIPLE_EFFECTS
    matrix = calls.drop_duplicates().pivot(index="sample", columns="gene", values="effect")
    matrix = matrix.reindex(samples, columns=genes).astype(object)
    for panel_samples, is_untested in _iter_panels(mutations, genes):
        matrix.loc[samples.isin(panel_samples), is_untested] = UNTESTED
    return matrix
