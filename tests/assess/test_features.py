import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from omitype import Cohort, InputError
from omitype.assess import effects, embed, markers, mutation_enrichment, mutation_matrix, pathway_enrichment
from omitype.preprocessing import preprocess_cohort
from omitype.runtime import memory_budget

GENE_SETS = {"planted": [f"G{index}" for index in range(10, 20)], "other": [f"G{index}" for index in range(100, 130)]}


def plant_markers(n_samples, n_features, name_format="g{}"):
    """Return three subtypes and their values. Each subtype is shifted in its own ten features."""
    values = np.random.default_rng(0).normal(size=(n_samples, n_features)).astype(np.float32)
    labels = pd.Series(np.arange(n_samples) % 3 + 1, [f"s{index}" for index in range(n_samples)])
    values[:, :30] += 2 * (labels.to_numpy()[:, None] - 1 == np.arange(30) // 10)
    return labels, pd.DataFrame(values, labels.index, map(name_format.format, range(n_features)))


def preprocess(**omics):
    return preprocess_cohort(Cohort(omics))


@pytest.mark.parametrize(("n_samples", "n_features"), [(90, 60_000), (18_000, 300)])
def test_blockwise_effect_sizes_match_a_t_test(n_samples, n_features, monkeypatch):
    monkeypatch.setattr(memory_budget, "MAX_BLOCK_BYTES", memory_budget.MIN_BLOCK_BYTES)
    labels, values = plant_markers(n_samples, n_features)
    omic = preprocess(rna=values)["rna"]
    assert omic.by_rows().npartitions > 1
    labels = labels[7:][::-1]  # some samples have no label, and the order differs
    table = markers(labels, {"rna": omic}, top=10).query("subtype == 2")
    assert set(table["feature"]) == {f"g{index}" for index in range(10, 20)}
    values = (
        pd.DataFrame(omic.to_array(), omic.samples, omic.features).loc[labels.index, table["feature"]].astype(float)
    )
    t_statistics = stats.ttest_ind(values[labels == 2], values[labels != 2]).statistic
    expected = t_statistics * np.sqrt((1 / (labels == 2).value_counts()).sum())
    assert table["cohens_d"].to_numpy() == pytest.approx(expected, rel=1e-3)


def test_sparse_markers_match_their_dense_values():
    labels = pd.Series(np.arange(1_500) % 3)
    rates = np.where(labels.to_numpy()[:, None] == np.arange(1_500) // 10, 2, 0.05)
    omic = preprocess(rna=sparse.csr_array(np.random.default_rng(0).poisson(rates).astype(np.float32)))["rna"]
    assert omic.transform.is_sparse
    table = markers(labels, {"rna": omic}, top=10).query("subtype == 1")
    assert set(table["feature"]) == set(map(str, range(10, 20)))
    values = pd.DataFrame(omic.to_array(), columns=omic.features)[table["feature"]].astype(float)
    t_statistics = stats.ttest_ind(values[labels == 1], values[labels != 1]).statistic
    assert table["cohens_d"].to_numpy() == pytest.approx(t_statistics * np.sqrt(1 / 500 + 1 / 1_000), rel=1e-3)


def test_markers_of_a_rare_subtype_survive_sampling(monkeypatch):
    monkeypatch.setattr(effects, "MAX_SAMPLES", 300)
    labels, values = plant_markers(6_000, 60)
    table = markers(labels[(labels != 2) | (np.arange(6_000) < 45)], preprocess(rna=values), top=10)
    assert set(table.query("subtype == 2")["feature"]) == {f"g{index}" for index in range(10, 20)}


@pytest.mark.parametrize("name_format", ["g{}", "G{}|77"])
def test_a_planted_gene_set_is_enriched_in_its_subtype(name_format):
    labels, values = plant_markers(90, 300, name_format)
    table = pathway_enrichment(labels, preprocess(rna=values), GENE_SETS | {"too small": ["G1"]})
    assert set(table["gene_set"]) == {"planted", "other"}
    assert table.query("q_value < 0.001 and nes > 0")[["subtype", "gene_set"]].to_numpy().tolist() == [[2, "planted"]]
    assert (table["p_value"] > 0).all()


def test_gene_sets_are_not_tested_on_copy_number():
    labels, values = plant_markers(90, 300)
    rng = np.random.default_rng(0)
    segments = values.iloc[:, ::10].to_numpy().repeat(10, axis=1) + rng.normal(0, 0.1, values.shape)
    log_ratios = pd.DataFrame(segments, values.index, values.columns).sample(frac=1, axis=1, random_state=0)
    table = pathway_enrichment(
        labels, preprocess(rna=values, ratios=log_ratios, calls=values.round().clip(-2, 2)), GENE_SETS
    )
    assert set(table["omic"]) == {"rna"}
    assert {note.split()[0] for note in table.attrs["notes"] if "is not tested" in note} == {"ratios", "calls"}


def test_gene_sets_with_other_ids_report_the_overlap():
    labels, values = plant_markers(30, 60)
    with pytest.raises(InputError, match=r"0 of the 60 features of rna \('g0'.*'TP53'"):
        pathway_enrichment(labels, preprocess(rna=values), {"set": ["TP53"]})


def test_an_unsequenced_patient_is_not_wild_type():
    labels = pd.Series([1] * 10 + [2] * 50, [f"s{index}" for index in range(60)])
    # Only ten patients of subtype 2 were sequenced, and TP53 is as frequent in them as in subtype 1.
    rows = [(f"s{index}", "TP53" if index % 2 else None, "Missense") for index in range(20)]
    rows += [(f"s{index}", "NPM1", "Insertion") for index in range(9)]
    rows += [("s1", "TP53", "Nonsense"), ("unlabelled", "NPM1", "Insertion")]
    mutations = pd.DataFrame(rows, columns=["sample", "gene", "effect"])
    table = mutation_enrichment(labels, mutations).set_index(["gene", "subtype"])
    assert table.loc[("TP53", 1)].iloc[:4].tolist() == [5, 10, 5, 10]
    assert table.index[table["q_value"] < 0.05].tolist() == [("NPM1", 1)]
    assert table["p_value"].iloc[0] == pytest.approx(stats.fisher_exact([[9, 1], [0, 10]], "greater").pvalue)
    matrix = mutation_matrix(mutations, pd.Index(["TP53"]), labels.index[:4])
    assert matrix["TP53"].fillna("").tolist() == ["", "Several", "", "Missense"]
    with pytest.raises(InputError, match="sample_map"):
        mutation_enrichment(labels.add_prefix("other "), mutations)


def test_a_gene_outside_a_panel_is_not_wild_type():
    labels = pd.Series([1] * 30 + [2] * 30, [f"s{index}" for index in range(60)])
    # Every tested patient has the mutation, and most of subtype 2 had a panel without the gene.
    is_tested = np.arange(60) < 35
    columns = {
        "sample": labels.index,
        "gene": np.where(is_tested, "ATRX", None),
        "panel": np.where(is_tested, None, "small"),
    }
    mutations = pd.DataFrame(columns)
    mutations.attrs["panels"] = {"small": frozenset({"TP53"})}
    table = mutation_enrichment(labels, mutations).set_index("subtype")
    assert table["sequenced"].to_dict() == {1: 30, 2: 5}
    assert (table["p_value"] == 1).all()
    assert mutation_matrix(mutations, pd.Index(["ATRX"]), labels.index[34:36])["ATRX"].tolist() == [
        "Mutation",
        "Not tested",
    ]


@pytest.mark.parametrize("tsne", [False, True])
def test_samples_that_lack_an_omic_are_embedded_with_their_cluster(tsne, monkeypatch):
    monkeypatch.setattr("omitype.assess.tsne.MAX_LANDMARKS", 150)
    rng, clusters = np.random.default_rng(0), np.arange(300) % 3
    first, second = (pd.DataFrame(rng.normal(size=(300, 5)) + 8 * np.eye(5)[clusters]) for _ in range(2))
    points = embed({"a": first[:200], "b": second[100:][::-1]}, tsne=tsne).sort_index().to_numpy()
    centers = np.array([points[100:200][clusters[100:200] == cluster].mean(axis=0) for cluster in range(3)])
    assert (np.linalg.norm(points[:, None] - centers, axis=2).argmin(axis=1) == clusters).mean() > 0.98
