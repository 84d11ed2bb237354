"""What every method shares: the estimator, the fit sample, streaming prediction and persistence."""
