"""Evidence on a trained model, from rows that it was not fitted to."""

from separatrix.evidence.cases import Cases, held_out_cases
from separatrix.evidence.external import ExternalValidation, Rival, evaluate, evaluate_dataset
from separatrix.evidence.monitoring.reading import Reading, monitor, reading
from separatrix.evidence.monitoring.traffic import Baseline, Traffic

__all__ = [
    "Baseline",
    "Cases",
    "ExternalValidation",
    "Reading",
    "Rival",
    "Traffic",
    "evaluate",
    "evaluate_dataset",
    "held_out_cases",
    "monitor",
    "reading",
]
