"""Questions put to a stored version: score rows, evaluate, estimate prevalence, study it."""

from separatrix_service.scoring.answers import Scored, score
from separatrix_service.scoring.batches import Batch, score_partition, with_fixed_priors
from separatrix_service.scoring.questions import analysis, prevalence, report

__all__ = [
    "Batch",
    "Scored",
    "analysis",
    "prevalence",
    "report",
    "score",
    "score_partition",
    "with_fixed_priors",
]
