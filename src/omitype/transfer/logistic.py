"""Multinomial logistic regression on probabilistic targets, which scikit-learn's does not accept."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from omitype.base.discriminant import compute_softmax

MAX_ITERATIONS = 80
# The relative decrease of the loss at which a fit stops. Further iterations change almost no label.
TOLERANCE = 3e-4


class LogisticModel(NamedTuple):
    """The logits of a sample are ``values @ weights + has_omic @ intercepts``."""

    weights: np.ndarray  # features × classes
    intercepts: np.ndarray  # omics × classes

    def compute_logits(self, values: np.ndarray, has_omic: np.ndarray) -> np.ndarray:
        """Return samples × classes. `values` are 0 in the omics that a sample lacks."""
        return values @ self.weights + has_omic @ self.intercepts


def fit_logistic_model(values: np.ndarray, has_omic: np.ndarray, targets: np.ndarray, penalty: float) -> LogisticModel:
    """Minimize the cross-entropy with `targets` (samples × classes) plus ``penalty / 2 * sum(weights**2)``."""
    feature_count, class_count = values.shape[1], targets.shape[1]
    # A large constant gives the intercepts a negligible penalty, and a curvature like that of the weights.
    intercept_scale = np.float32(np.sqrt(max(penalty, 1)) * 3)
    indicators = has_omic.astype(np.float32) * intercept_scale

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = parameters.reshape(-1, class_count).astype(np.float32)
        logits = LogisticModel(*np.split(coefficients, [feature_count])).compute_logits(values, indicators)
        # Column-major order makes the reductions over the few classes fast.
        probabilities = compute_softmax(np.asfortranarray(logits, np.float64))
        errors = (probabilities - targets).astype(np.float32)
        gradient = np.hstack([errors.T @ values, errors.T @ indicators]).T.ravel() + penalty * parameters
        return penalty / 2 * (parameters @ parameters) - (targets * np.log(probabilities + 1e-300)).sum(), gradient

    start = np.zeros((feature_count + has_omic.shape[1]) * class_count)
    options = {"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE}
    solution = minimize(compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    weights, intercepts = np.split(solution.reshape(-1, class_count).astype(np.float32), [feature_count])
    return LogisticModel(weights, intercepts * intercept_scale)
