"""Evidence on a trained model, from rows that it was not fitted to."""

from separatrix.evidence.external import ExternalValidation, Rival, evaluate, evaluate_dataset

__all__ = ["ExternalValidation", "Rival", "evaluate", "evaluate_dataset"]
