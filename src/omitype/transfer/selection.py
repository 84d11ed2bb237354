"""Select the features that best reproduce a classifier's logits."""

import numpy as np

# Relative to a feature's variance. It favours features that are informative alone over small differences of two.
RIDGE = 0.25


def weight_contrasts(logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Rotate the logits so that squared error weights each pair of classes by how often the two are confused."""
    confusion = probabilities.T @ probabilities / len(probabilities)
    laplacian = np.diag(confusion.sum(axis=1)) - confusion
    eigenvalues, eigenvectors = np.linalg.eigh(laplacian)
    return logits @ (eigenvectors * np.sqrt(eigenvalues.clip(0)))


def select_features(values: np.ndarray, targets: np.ndarray, feature_count: int) -> np.ndarray:
    """Return `feature_count` column indices in order of selection, by forward selection for ridge regression.

    Each step adds the column that most reduces the squared error of all `targets`, and updates a partial Cholesky
    factor of the columns' Gram matrix.
    """
    values = values - values.mean(axis=0)
    ridge = RIDGE * len(values)
    cross_products = (values.T @ (targets - targets.mean(axis=0)).astype(values.dtype)).astype(np.float64)
    residual_norms = np.einsum("ij,ij->j", values, values, dtype=np.float64) + ridge
    cholesky = np.zeros((feature_count, values.shape[1]), np.float32)
    selected: list[int] = []
    for step in range(feature_count):
        gains = np.vecdot(cross_products, cross_products) / residual_norms
        gains[selected] = -1
        selected.append(index := int(gains.argmax()))
        pivot = np.sqrt(residual_norms[index])
        cholesky[step] = (values[:, index] @ values - cholesky[:step, index] @ cholesky[:step]) / pivot
        cross_products -= np.outer(cholesky[step], cross_products[index] / pivot)
        residual_norms = np.maximum(residual_norms - cholesky[step] ** 2, ridge)
    return np.array(selected)
