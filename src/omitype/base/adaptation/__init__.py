"""Adapt a model to the features and the platform of a new cohort."""
