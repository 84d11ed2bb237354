"""PINS and SMRT on simulated cohorts, with the expected result for each known fault of PINSPlus."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from omitype import PINS, SMRT, InputError
from omitype.methods.perturbation import stability
from omitype.methods.perturbation.splitting import find_significant_split
from omitype.methods.perturbation.stability import (
    CLUSTERERS,
    PerturbationResult,
    compute_connectivity,
    run_perturbations,
    select_cluster_count,
)


def make_labels(*sizes):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    return pd.Series(labels, [f"s{number:04}" for number in range(len(labels))])


def make_omic(truth, seed=0, n_features=300, n_markers=20, shift=2.0):
    """The paper's simulation: standard normal values, and each class raised on features of its own."""
    values = np.random.default_rng(seed).standard_normal((len(truth), n_features))
    return pd.DataFrame(
        values + shift * np.equal.outer(truth.to_numpy(), np.arange(n_features) // n_markers), truth.index
    )


def make_omics(truth, n_omics=3, **settings):
    return {name: make_omic(truth, seed, **settings) for seed, name in enumerate("abc"[:n_omics])}


def add_factors(values, n_factors):
    """Add Gaussian factors that each have many times the variance of a class."""
    rng = np.random.default_rng(7)
    return values + rng.normal(size=(len(values), n_factors)) @ rng.normal(size=(n_factors, values.shape[1]))


def compute_model_ari(truth, model):
    return adjusted_rand_score(truth, model.labels_[truth.index])


def has_note(model, text):
    return any(text in note for note in model.result_.notes)


def has_diagnostic(model, code):
    return any(diagnostic.code == code for diagnostic in model.result_.diagnostics)


class TestPerturbation:
    @given(st.integers(3, 20), st.integers(2, 4), st.integers(0, 99))
    def test_auc_matches_the_unweighted_mean_connectivity(self, n_samples, k, seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(k, size=n_samples)
        result = PerturbationResult(labels, np.array([labels, labels, labels, *rng.integers(k, size=(3, n_samples))]))
        mean = np.mean([np.equal.outer(run, run) for run in result.perturbed_labels], axis=0)
        np.testing.assert_allclose(compute_connectivity({k: result}), mean, atol=1e-6)
        assert result.auc == pytest.approx(1 - np.abs(np.equal.outer(labels, labels) - mean).mean())

    def test_auc_grows_with_k_by_chance_and_stability_does_not(self):
        rng = np.random.default_rng(0)
        results = run_perturbations(rng.standard_normal((200, 2)), 100, range(2, 6), CLUSTERERS["kmeans"], rng)
        for k, result in results.items():
            assert result.auc == pytest.approx(1 - 2 * (k - 1) / k**2, abs=0.02)
            assert abs(result.stability) < 0.01

    def test_perturbation_stops_early_unless_cluster_counts_tie(self, monkeypatch):
        rng = np.random.default_rng(0)
        separated_results = run_perturbations(
            10 * np.eye(3)[make_labels(30, 30, 30)] + rng.normal(size=(90, 3)),
            1,
            range(3, 6),
            CLUSTERERS["kmeans"],
            rng,
        )
        assert [len(result.perturbed_labels) for result in separated_results.values()] == [20, 10, 10]
        monkeypatch.setattr(stability, "MAX_STANDARD_ERROR", 0.005)
        noise_results = run_perturbations(rng.normal(size=(40, 10)), 1, range(2, 6), CLUSTERERS["kmeans"], rng)
        assert len(noise_results[select_cluster_count(noise_results)].perturbed_labels) > 20

    def test_memory_is_subquadratic(self):
        rng, n_samples = np.random.default_rng(0), 5_000
        tracemalloc.start()
        run_perturbations(rng.standard_normal((n_samples, 2)), 1, [2], CLUSTERERS["kmeans"], rng)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < n_samples * n_samples

    @pytest.mark.parametrize("distribution", ["standard_normal", "standard_exponential", "random"])
    @pytest.mark.parametrize("n_samples", [10, 30, 400])
    def test_unimodal_data_has_no_significant_split(self, distribution, n_samples):
        rng = np.random.default_rng(0)
        splits = [
            find_significant_split(getattr(rng, distribution)((n_samples, 5)) * [9, 3, 1, 1, 1], 0, rng)
            for _ in range(30)
        ]
        assert sum(split is not None for split in splits) <= 1


class TestClusterCount:
    @pytest.mark.parametrize("n_omics", [1, 3])
    @pytest.mark.parametrize("sizes", [(100, 100, 100), (150, 80, 50, 20), (7, 7, 6), (30,) * 12])
    def test_classes_are_neither_merged_nor_split(self, sizes, n_omics):
        truth = make_labels(*sizes)
        assert compute_model_ari(truth, SMRT().fit(make_omics(truth, n_omics, n_features=600, n_markers=50))) == 1

    def test_a_saturated_auc_does_not_merge_classes(self):
        truth = make_labels(100, 100, 100)
        model = PINS().fit(
            make_omic(truth, n_markers=40) + 3 * (truth == 0).to_numpy()[:, None] * (np.arange(300) >= 200)
        )
        assert model.auc_.set_index("clusters")["auc"][[2, 3]].tolist() == [1, 1]
        assert compute_model_ari(truth, model) == 1
        assert 2 in model.result_.alternatives

    @pytest.mark.parametrize("n_omics", [1, 3])
    @pytest.mark.parametrize(("n_samples", "n_features"), [(20, 1_000), (200, 200), (200, 2), (50, 1)])
    def test_heteroscedastic_noise_is_one_subtype(self, n_samples, n_features, n_omics):
        scales = np.random.default_rng(9).lognormal(0, 0.5, n_features)
        model = SMRT().fit(
            {
                name: table * scales
                for name, table in make_omics(make_labels(n_samples), n_omics, n_features=n_features, shift=0).items()
            }
        )
        assert model.n_clusters_ == 1
        assert has_note(model, "indistinguishable from noise")

    @pytest.mark.parametrize(
        "distribution",
        [
            lambda rng: rng.random((300, 3)),
            lambda rng: rng.standard_normal((100, 2_000)) * rng.lognormal(0, 0.2, (100, 1)),
            lambda rng: rng.standard_normal((20_000, 8)) * rng.lognormal(0, 0.5, 8),
            lambda rng: np.repeat(rng.standard_normal((40, 1_000)), [2] * 3 + [1] * 37, axis=0),
        ],
        ids=["uniform", "noisier samples", "many samples", "some duplicates"],
    )
    def test_other_kinds_of_noise_are_one_subtype(self, distribution):
        assert [PINS().fit(distribution(np.random.default_rng(seed))).n_clusters_ for seed in range(4)] == [1] * 4

    def test_high_variance_features_do_not_mask_the_signal(self):
        truth = make_labels(60, 60)
        assert PINS(preprocess="none").fit(make_omic(truth) * np.where(np.arange(300) >= 298, 8, 1)).n_clusters_ > 1

    def test_segments_of_a_gradient_get_a_diagnostic(self):
        truth = make_labels(100, 100)
        gradient = np.random.default_rng(5).normal(size=(200, 1)) * np.linspace(-1, 1, 300)
        assert has_diagnostic(PINS().fit(make_omic(truth, shift=0) + gradient), "unseparated_subtypes")
        assert not has_diagnostic(PINS().fit(make_omic(truth)), "unseparated_subtypes")

    def test_two_classes_in_two_dimensions_are_recovered(self):
        truth = make_labels(100, 100)
        assert compute_model_ari(truth, PINS().fit(make_omic(truth, n_features=2, n_markers=1, shift=4))) > 0.95

    def test_outliers_do_not_form_a_subtype(self):
        truth = make_labels(50, 50, 50)
        values = make_omic(truth)
        values.iloc[:2] *= 8
        assert compute_model_ari(truth, PINS(preprocess="none").fit(values)) == 1

    def test_noisy_omics_do_not_fragment_the_subtypes(self):
        truth = make_labels(50, 50, 50)
        model = SMRT().fit(make_omics(truth, shift=0) | {"a": make_omic(truth)})
        assert compute_model_ari(truth, model) == 1
        assert model.result_.omic_weights.to_dict() == {"a": 1, "b": 0, "c": 0}

    @pytest.mark.parametrize("sizes", [(40, 40, 40), (40, 40, 40, 40)])
    def test_complementary_omics_are_integrated(self, sizes):
        truth = make_labels(*sizes)
        cohort = {name: make_omic((truth == label).astype(int), label) for label, name in enumerate("abc")}
        assert compute_model_ari(truth, SMRT().fit(cohort)) == 1

    @pytest.mark.parametrize("n_omics", [1, 3])
    @pytest.mark.parametrize("n_clusters", [1, 2, 3, 8, 59])
    def test_n_clusters_is_honored(self, n_clusters, n_omics):
        truth = make_labels(20, 20, 20)
        model = SMRT(n_clusters).fit(make_omics(truth, n_omics))
        assert model.n_clusters_ == n_clusters
        # Classes are merged or split, never both.
        assert len(set(zip(truth, model.labels_, strict=True))) == max(n_clusters, 3)

    @pytest.mark.parametrize(
        ("min_clusters", "max_clusters", "n_clusters"), [(4, 4, 4), (1, 2, 2), (1, 1, 1), (2, 9, 3), (7, None, 7)]
    )
    def test_cluster_count_range_is_honored(self, min_clusters, max_clusters, n_clusters):
        assert (
            SMRT(min_clusters=min_clusters, max_clusters=max_clusters)
            .fit(make_omics(make_labels(30, 30, 30)))
            .n_clusters_
            == n_clusters
        )

    def test_noise_is_split_when_n_clusters_is_set(self):
        assert SMRT(4).fit(make_omics(make_labels(60), shift=0)).n_clusters_ == 4

    @pytest.mark.parametrize("base", ["hierarchical", "pam"])
    def test_other_base_methods_find_the_classes(self, base):
        truth = make_labels(40, 30, 20, 20)
        assert compute_model_ari(truth, SMRT(base=base).fit(make_omics(truth, 2))) == 1

    @pytest.mark.parametrize("n_omics", [1, 2])
    def test_duplicates_share_a_label(self, n_omics):
        truth = make_labels(10, 10, 10)
        duplicated = {
            name: table.groupby(truth).transform("first") for name, table in make_omics(truth, n_omics).items()
        }
        assert compute_model_ari(truth, SMRT().fit(duplicated)) == 1
        with pytest.raises(InputError, match="only 3 distinct groups"):
            SMRT(5).fit(duplicated)
        assert SMRT(5).fit(duplicated | {"noise": make_omic(truth, shift=0)}).n_clusters_ == 5

    def test_duplicated_samples_do_not_form_subtypes(self):
        truth = make_labels(15, 15, 15)
        duplicated = {
            name: pd.concat([table, table.add_suffix("repeated", axis=0)])
            for name, table in make_omics(truth, n_markers=50).items()
        }
        assert compute_model_ari(truth, SMRT().fit(duplicated)) == 1


class TestDataTypes:
    @pytest.mark.parametrize(("sizes", "n_factors"), [((150, 130), 4), ((70,) * 8, 6)])
    def test_classes_under_stronger_factors_are_recovered(self, sizes, n_factors):
        truth = make_labels(*sizes)
        values = add_factors(make_omic(truth), n_factors)
        model = SMRT().fit(values.iloc[20:])
        assert compute_model_ari(truth.iloc[20:], model) > 0.99
        assert adjusted_rand_score(truth.iloc[:20], model.predict(values.iloc[:20])) == 1

    def test_factors_alone_reveal_no_separated_subtypes(self):
        assert has_diagnostic(SMRT().fit(add_factors(make_omic(make_labels(400), shift=0), 6)), "unseparated_subtypes")

    def test_masked_groups_of_one_omic_do_not_override_the_others(self):
        batches = make_labels(150, 150)
        omics = {"a": add_factors(make_omic(batches), 4), "b": add_factors(make_omic(batches, 1, shift=0), 4)}
        assert compute_model_ari(batches, SMRT().fit(omics)) < 0.1

    def test_single_binary_features_do_not_split_subtypes(self):
        truth = make_labels(300, 300, 300)
        rates = np.where(np.equal.outer(truth.to_numpy(), np.arange(60) // 6), 0.8, 0.02)
        rates[:, -4:] = 0.4  # frequent mutations that are independent of the classes
        model = SMRT().fit(pd.DataFrame(np.random.default_rng(0).random(rates.shape) < rates, truth.index, dtype=float))
        assert model.n_clusters_ == 3
        assert compute_model_ari(truth, model) > 0.95


class TestSampledSet:
    def test_a_subtype_has_one_label_whether_sampled_or_propagated(self):
        truth = make_labels(200, 150, 100, 50)
        cohort = make_omics(truth)
        cohort["b"] = cohort["b"].sample(frac=0.8, random_state=0)
        model = SMRT(sample_size=120).fit(cohort)
        assert model.sampled_.sum() == 120
        assert model.sampled_[model.sampled_].index.isin(cohort["b"].index).all()
        assert compute_model_ari(truth, model) == 1
        assert not has_note(model, "widened")
        assert (model.predict({"c": cohort["c"]}) == model.labels_).all()

    def test_sampled_set_depends_on_the_seed_and_not_on_row_order(self):
        values = make_omic(make_labels(100, 100))
        first, other = (PINS(sample_size=50, random_state=seed).fit(values) for seed in (1, 2))
        repeated = PINS(sample_size=50, random_state=1).fit(values.iloc[::-1])
        assert not first.sampled_.equals(other.sampled_)
        assert first.sampled_.equals(repeated.sampled_.sort_index())
        pd.testing.assert_frame_equal(first.auc_, repeated.auc_, atol=0.01)

    def test_a_class_that_has_no_complete_patient_is_found(self):
        truth = make_labels(200, 200, 30)
        cohort = make_omics(truth)
        cohort["c"] = cohort["c"][truth < 2]
        model = SMRT(sample_size=300).fit(cohort)
        assert compute_model_ari(truth, model) == 1
        assert has_note(model, "differ from the rest in a, b, so the sampled set was widened")

    @pytest.mark.parametrize(
        "row_ranges",
        [[(0, 120), (60, 180), (120, 240)], [(0, 130), (110, 240)], [(0, 240), (0, 3)], [(0, 240), (0, 12)]],
    )
    def test_cohort_with_few_complete_samples_is_clustered(self, row_ranges):
        truth = make_labels(80, 80, 80)
        model = SMRT().fit(
            {
                f"o{seed}": make_omic(truth, seed, n_markers=50).iloc[slice(*row_range)]
                for seed, row_range in enumerate(row_ranges)
            }
        )
        assert compute_model_ari(truth, model) == 1
        assert has_note(model, "widened")

    def test_samples_with_only_a_small_omic_are_labeled(self):
        truth = make_labels(50, 50)
        model = SMRT().fit({"a": make_omic(truth).iloc[:98], "b": make_omic(truth, 1).iloc[92:]})
        assert compute_model_ari(truth.iloc[:98], model) == 1
        assert model.labels_.index.equals(truth.index)
        assert has_note(model, "b has too few")

    def test_missing_values_are_accepted(self):
        truth = make_labels(40, 40)
        assert (
            compute_model_ari(
                truth, PINS().fit(make_omic(truth).mask(np.random.default_rng(1).random((80, 300)) < 0.05))
            )
            == 1
        )

    def test_vote_neighbors_is_honored(self):
        values = make_omic(make_labels(100, 100), shift=0.6)
        assert set(PINS(2, sample_size=80, vote_neighbors=1).fit(values).confidence_) == {1}
        assert PINS(2, sample_size=80).fit(values).confidence_.min() < 1


def test_fitted_attributes_are_consistent():
    truth = make_labels(30, 30, 30)
    model = SMRT().fit(make_omics(truth, 2))
    assert model.auc_.query("chosen")[["omic", "clusters"]].to_numpy().tolist() == [["a", 3], ["b", 3]]
    assert all(adjusted_rand_score(truth, model.omic_labels_[name]) == 1 for name in "ab")
    assert set(model.candidates_["method"]) == {"hierarchical", "pam", "dynamic tree cut"}
    assert model.candidates_["clusters"][0] == model.result_.count_evidence.idxmax() == 3
    matrices = model.connectivity_
    pd.testing.assert_frame_equal(matrices["all omics"], (matrices["a"] + matrices["b"]) / 2)
    assert ((matrices["all omics"] > 0.5) == np.equal.outer(truth.to_numpy(), truth.to_numpy())).all(axis=None)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PINS(), "PINS takes one omic"),
        (SMRT(min_clusters=5, max_clusters=3), "No number of clusters satisfies"),
        (SMRT(4, max_clusters=3), "No number of clusters satisfies"),
        (SMRT(min_clusters=40), "`min_clusters` must be .* with 30 samples"),
        (SMRT(20, sample_size=15), "`n_clusters` must be .* with 15 samples"),
        (SMRT(max_clusters=0), "`max_clusters` must be"),
        (SMRT(sample_size=5), "`sample_size` must be"),
        (SMRT(sample_size=50_000), "`sample_size` must be"),
        (SMRT(vote_neighbors=0), "`vote_neighbors` must be"),
        (SMRT(base="ward"), "`base` must be"),
        (SMRT(noise=float("nan")), "`noise` must be"),
    ],
)
def test_invalid_parameters_are_rejected(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(make_omics(make_labels(15, 15), 2))
