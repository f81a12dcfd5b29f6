"""Discriminant analysis on NumPy and SciPy, with priors that each prediction can override."""

from separatrix import results
from separatrix.answer import Answer
from separatrix.checks import refuse_unknown
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.labels import in_class_order, label_text
from separatrix.data.plain import plain
from separatrix.decision.prevalence import Prevalence
from separatrix.errors import LimitError, Notice, SeparatrixError, listed, needs_rows
from separatrix.least_squares import LeastSquaresDiscriminant, least_squares
from separatrix.methods import METHODS
from separatrix.model import Model
from separatrix.options import DecisionOptions, TrainingOptions
from separatrix.plan import Plan, plan_for
from separatrix.portable.state import from_state, to_evidence, to_state, with_evidence
from separatrix.published import PublishedScore, ZoneAnswer, no_probabilities
from separatrix.streaming import Summary
from separatrix.training import Progress, fit, train
from separatrix.updating import extend, update

__version__ = "0.1.0"

__all__ = [
    "METHODS",
    "Answer",
    "Dataset",
    "DecisionOptions",
    "Folds",
    "LeastSquaresDiscriminant",
    "LimitError",
    "Model",
    "Notice",
    "Plan",
    "Prevalence",
    "Progress",
    "PublishedScore",
    "SeparatrixError",
    "Summary",
    "TrainingOptions",
    "ZoneAnswer",
    "extend",
    "fit",
    "from_state",
    "in_class_order",
    "label_text",
    "least_squares",
    "listed",
    "needs_rows",
    "no_probabilities",
    "plain",
    "plan_for",
    "refuse_unknown",
    "results",
    "to_evidence",
    "to_state",
    "train",
    "update",
    "with_evidence",
]
