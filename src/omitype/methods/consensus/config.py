"""The tuning values of Consensus. Every fitted model records them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConsensusConfig:
    """Tuning values, by the step that uses them. docs/consensus.md defines the steps."""

    # Subsample sizes.
    search_size: int = 3_000  # samples that define the cells of the mode search
    ensemble_size: int = 1_500  # samples of the ensemble and the null tests, which more would make oversensitive
    n_residual_samples: int = 500  # the samples of a larger cohort that are searched for a rare cluster
    min_stratum_size: int = 100  # samples of each cluster in a stratified subsample

    # Signal subspace.
    max_panel_features: int = 24  # an omic with no more features has too few to estimate a noise level
    min_screen_features: int = 100  # with fewer, one feature of much larger variance than the others is signal
    replicate_ratio: float = 0.15  # squared distance between replicates, over that to the third neighbor
    samples_per_parameter: int = 12  # samples for each signal axis, and for each cell
    n_spare_axes: int = 2  # axes kept below the noise bound, where a small cluster can be
    outlier_ratio: float = 6.0  # an outlier's residual sum of squares, over the median
    max_outlier_fraction: float = 0.1
    rare_z_score: float = 6.0  # an axis is signal if `min_rare_size` samples exceed this score on it
    min_rare_size: int = 10
    max_rare_axes: int = 3

    # Mode search.
    max_cells: int = 40
    min_cells: int = 10  # as far as each can have the minimum cluster size
    n_residual_cells: int = 8  # for the largest residuals of a subsampled cohort, so that a rare cluster has one
    max_rounds: int = 5
    n_compared_neighbors: int = 3
    min_cluster_size: int = 4
    max_density_ratio: float = 0.6  # the density in a gap, over that of the lower peak
    peak_half_width: float = 1.2  # in standard deviations
    peak_prior_size: int = (
        10  # the weight of the pooled variance in a peak's, since a few samples can be close by chance
    )
    neighborhood_radius: float = 0.4  # of a local density, relative to the distance between the clusters
    min_curve_displacement: float = 0.12  # of a curve's gap from the line between the clusters, over its length
    min_neighbor_fraction: float = 0.05  # of its cluster, for a neighborhood to estimate a density
    connected_density_ratios: tuple[float, float] = (0.55, 0.2)  # that refute a gap on a line, and on a curve
    min_gap_llr: float = 5.0  # the log likelihood ratio that keeps two clusters apart
    n_effective_gap_tests: int = 20  # the Bonferroni factor of the search

    # Null tests.
    test_dimensions: tuple[int, ...] = (3, 10)
    min_points_per_dimension: int = 5  # for the chi-squared approximation
    min_samples_for_subspace_test: int = 300  # with fewer, real axes lie below the noise bound
    n_randomizations: int = 30
    n_tested_calls: int = 100  # the most variable features of a binary omic
    n_burden_strata: int = 10  # of the randomized binary matrices
    n_latent_features: int = 150
    n_latent_iterations: int = 10  # of which the last third are averaged
    min_latent_noise_variance: float = 0.1  # stochastic EM converges slowly near 0
    latent_tolerance: float = 0.3  # the noise added to the latent scores, over the deviation of the first

    # The modes are the subtypes if they are this many, or if they explain this fraction of the signal variance and no
    # finer partition is decisive.
    min_sufficient_modes: int = 8
    min_explained_variance: float = 1 / 3
    # Otherwise, a mode below this fraction of the cohort and with this evidence stays a subtype.
    max_rare_fraction: float = 0.02
    min_rare_llr: float = 15.0

    # Ensemble.
    initial_max_count: int = 8
    # Relative to the ARI among the larger initial mixtures: at the first, a larger count is tried; at the second, kept.
    sustained_reproducibility_ratios: tuple[float, float] = (0.9, 0.95)
    min_reproducibility: float = 0.5  # the ARI below which no larger count is tried
    decisive_reproducibility: float = 0.9  # the ARI at which mixtures all but coincide
    ensemble_dimensions: tuple[int, ...] = (8, 12, 16)
    n_resamples: int = 16
    resample_fraction: float = 0.8
    n_em_iterations: int = 24  # of which the last third are multi-view
    agreement_tolerance: float = 0.005  # smaller differences are resampling noise, so the smaller count is chosen
    same_view_weight: float = 0.15  # the weight of an omic's own likelihood in its M-step
    n_likelihood_calls: int = 500  # the most variable features of a binary omic

    # Refits and calibration.
    n_resamples_per_refit: int = 2  # a whole refit averages over resamples too, so one alone overstates its variance
    n_mode_refits: int = 4
    max_exponent: float = 8.0


CONFIG = ConsensusConfig()
