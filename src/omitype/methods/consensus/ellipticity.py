"""A test of one elliptical population: features may be correlated in any way, and the tails may be heavy.

After whitening, the directions from the center of such a population are uniform on the sphere. Clusters show in the
spherical harmonics of degrees 3 and 4, which estimating the center and the shape leaves unchanged.
"""

from math import comb

import numpy as np
from scipy.special import chdtrc

from omitype.methods.consensus.config import CONFIG

N_SHAPE_ITERATIONS = 15


def compute_ellipticity_p_values(points: np.ndarray) -> list[float]:
    """Return a p-value for each tested number of leading dimensions, and for each degree."""
    # Copies of a point are no further evidence.
    points = np.unique(points[:, : max(CONFIG.test_dimensions)], axis=0).astype(np.float64)
    if (max_dimensions := len(points) // CONFIG.min_points_per_dimension) < 2:
        return []
    max_dimensions = min(max_dimensions, np.linalg.matrix_rank(points - points[:1], rtol=1e-5))
    dimensions = {min(n_dimensions, max_dimensions) for n_dimensions in CONFIG.test_dimensions} - {0, 1}
    signs = (_compute_spatial_signs(points[:, :n_dimensions]) for n_dimensions in dimensions)
    return [p_value for directions in signs for p_value in _compute_sobolev_p_values(directions)]


def _compute_spatial_signs(points: np.ndarray) -> np.ndarray:
    """Return unit vectors from a robust center, in a robust shape (Hettmansperger and Randles 2002)."""
    directions = points = points - points.mean(axis=0)
    for _ in range(N_SHAPE_ITERATIONS):
        variances, axes = np.linalg.eigh(directions.T @ directions)
        points = points @ (axes / np.sqrt(np.maximum(variances / variances[-1], 1e-12)))
        radii = np.sqrt(np.vecdot(points, points))
        weights = 1 / np.maximum(radii, 1e-3 * radii.mean())
        directions = points * weights[:, None]
        points = points - directions.sum(axis=0) / weights.sum()
    return directions


def _compute_sobolev_p_values(directions: np.ndarray) -> list[float]:
    """Test for uniformity. The statistic of each degree sums a Gegenbauer polynomial of all pairwise cosines."""
    n, d = directions.shape
    # Sums of powers of the cosines are squared norms of moment tensors, so no n x n matrix is needed.
    products = (directions[:, :, None] * directions[:, None]).reshape(n, -1)
    moments = directions.sum(axis=0), products.sum(axis=0), products.T @ directions, products.T @ products
    first, second, third, fourth = ((moment**2).sum() for moment in moments)
    statistics = {
        3: ((d + 2) * third - 3 * first) / (d - 1),
        4: ((d + 2) * (d + 4) * fourth - 6 * (d + 2) * second + 3 * n**2) / (d**2 - 1),
    }
    p_values = []
    for degree, statistic in statistics.items():
        n_harmonics = comb(d + degree - 1, degree) - comb(d + degree - 3, degree - 2)
        p_values.append(float(chdtrc(n_harmonics, n_harmonics * max(statistic, 0) / n)))
    return p_values
