"""Read Consensus's classifier records of released model formats."""

from typing import Any

from omitype.methods.consensus.ensemble_classifier import LinearDiscriminantBatch, MixtureEnsembleClassifier
from omitype.storage.serialization import register_migration


@register_migration("Panel")
def migrate_discriminant_batch(**fields: Any) -> LinearDiscriminantBatch:
    """Convert a batch of mixtures of model format 1."""
    return LinearDiscriminantBatch(fields["slopes"], fields["intercepts"], fields["log_sizes"], fields["votes"])


@register_migration("Committee")
def migrate_ensemble_classifier(**fields: Any) -> MixtureEnsembleClassifier:
    """Convert a classifier of model format 1."""
    scaled_omics = tuple(fields["panels"][0].slopes) if fields["tempered"] else ()
    return MixtureEnsembleClassifier(fields["panels"], scaled_omics, fields["rare"])
