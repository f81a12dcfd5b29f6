"""A decision rule: priors, then costs or a threshold, then the grounds to abstain."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from separatrix.checks import CHECKS, DECISION_NAMES, refuse_unknown
from separatrix.data.arrays import Floats, Ints
from separatrix.data.labels import label_text
from separatrix.data.plain import is_number
from separatrix.decision.costs import Costs
from separatrix.decision.priors import by_position, resolve_priors
from separatrix.errors import SeparatrixError, listed
from separatrix.options import Output

DEFAULT_OUTPUTS = ("class", "posterior", "discriminant", "canonical")
ABSTAINED = -1


class Rule:
    """Decision options, checked against a model's classes. It is never changed once made."""

    def __init__(self, classes: Sequence[str], shares: Floats) -> None:
        self.classes = tuple(classes)
        self.positions = {name: k for k, name in enumerate(classes)}
        self.shares = shares
        self.options: dict[str, Any] = {}
        """The options in force, as they were given."""
        self._set_priors(shares)
        self.estimates_priors = False
        self.costs: Costs | None = None
        self.threshold: tuple[int, float] | None = None
        self.min_posterior = self.min_typicality = 0.0
        self.abstains_out_of_range = True
        self.outputs: tuple[str, ...] = DEFAULT_OUTPUTS
        self.extra_outputs: list[str] = []
        self._recent: dict[tuple[Any, ...], Rule] = {}

    def override(self, options: Mapping[str, Any]) -> Rule:
        """A rule in which each of `options` replaces this one's, and None clears it."""
        if not options:
            return self
        priors = options.get("priors")
        if len(options) > 1 or type(priors) is not dict or {*map(type, priors.values())} != {float}:
            return self._overridden(options)
        # A deployment sends the same priors again and again, so recent ones are remembered.
        if (rule := self._recent.get(key := tuple(priors.items()))) is None:
            if len(self._recent) * len(self.classes) > 1_000:
                self._recent.clear()
            rule = self._recent[key] = self._overridden({"priors": dict(key)})
        return rule

    def _overridden(self, options: Mapping[str, Any]) -> Rule:
        rule = object.__new__(Rule)
        rule.__dict__.update(self.__dict__, options=self.options.copy(), _recent={})
        if options.get("costs") is not None and options.get("threshold") is not None:
            raise SeparatrixError(
                "conflicting_options", "costs and threshold both set the decision. Give only one."
            )
        for name, value in options.items():
            if name not in DECISION_NAMES:
                refuse_unknown([name], DECISION_NAMES)
            rule._set(name, value)
        return rule

    @property
    def prevalence(self) -> Floats | None:
        """The priors (K,), if they were given as one set: what rates are weighted to."""
        given = "priors" in self.options and not self.estimates_priors
        return self.priors[:, 0] if given and not self.priors_by_row else None

    def as_defaults(self) -> dict[str, Any]:
        """The options in force as plain data, fit to be stored with a model."""
        if self.priors_by_row:
            raise SeparatrixError(
                "invalid_priors",
                "Priors by row cannot be a model's default; give them when scoring.",
            )
        return _plain(self.options)

    def stored(self, options: Mapping[str, Any]) -> Rule:
        """`override`, as it will be once written down and read again."""
        rule = self.override(options)
        defaults = rule.as_defaults()
        if "priors" in self.options and isinstance(options.get("priors"), Mapping):
            # The classes left out took their proportions from priors that are about to go.
            defaults["priors"] = dict(zip(self.classes, rule.priors[:, 0].tolist(), strict=True))
        return Rule(self.classes, self.shares).override(defaults) if options else self

    def decide(self, discriminant: Floats, posterior: Floats) -> Ints:
        """The position of each row's class, from (K, n) scores; `ABSTAINED` if it is too unsure."""
        if self.costs is not None:
            decided = self.expected_costs(posterior).argmin(axis=0)
        elif self.threshold is not None:
            k, cutoff = self.threshold
            decided = np.where(posterior[k] >= cutoff, k, 1 - k)
        else:
            decided = _first_largest(discriminant)
        if self.min_posterior:
            decided[posterior[decided, np.arange(len(decided))] < self.min_posterior] = ABSTAINED
        return decided

    def expected_costs(self, posterior: Floats) -> Floats:
        return 1 - posterior if self.costs is None else self.costs.expected(posterior)

    def _set(self, name: str, value: Any) -> None:
        if name == "priors":
            self.estimates_priors = isinstance(value, str) and value == "estimate"
            if value is None or self.estimates_priors:
                self._set_priors(self.shares)
            else:
                stored = self.priors[:, 0].tolist()
                self._set_priors(resolve_priors(value, self.positions, stored))
        elif name == "outputs":
            self.outputs = DEFAULT_OUTPUTS if value is None else checked_outputs(value)
            self.extra_outputs = [name for name in self.outputs if name not in DEFAULT_OUTPUTS]
        elif name == "out_of_range":
            self.abstains_out_of_range = value is None or CHECKS[name](value) == "abstain"
        elif name in ("min_posterior", "min_typicality"):
            setattr(self, name, 0.0 if value is None else CHECKS[name](value))
        elif value is None:
            setattr(self, name, None)
        else:
            self.costs = Costs(value, self.positions) if name == "costs" else None
            self.threshold = self._threshold(value) if name == "threshold" else None
            self.options.pop("threshold" if name == "costs" else "costs", None)
        if value is None:
            self.options.pop(name, None)
        else:
            self.options[name] = value

    def _set_priors(self, priors: Floats) -> None:
        self.priors_by_row = priors.ndim == 2
        self.priors = priors = priors if self.priors_by_row else priors[:, None]
        """(K, 1), or (K, n) by row."""
        self.log_priors = safe_log(priors)
        priors.setflags(write=False)  # Answers share them.

    def _threshold(self, given: Any) -> tuple[int, float]:
        if len(self.classes) != 2:
            raise SeparatrixError(
                "invalid_threshold",
                f"threshold needs two classes and the model has {len(self.classes)}. Use costs.",
            )
        entries = list(by_position(given, self.positions, "threshold").items())
        if len(entries) != 1 or not (is_number(entries[0][1]) and 0 <= entries[0][1] <= 1):
            raise SeparatrixError(
                "invalid_threshold", "threshold must map one class to a number from 0 to 1."
            )
        return entries[0]


def safe_log(probabilities: Floats) -> Floats:
    """The logarithm, with no warning for a zero."""
    if np.count_nonzero(probabilities) == probabilities.size:
        return np.log(probabilities)
    return np.log(probabilities, where=probabilities > 0, out=np.full(probabilities.shape, -np.inf))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {label_text(key).strip(): _plain(item) for key, item in value.items()}
    return value if isinstance(value, str) else float(value) if is_number(value) else list(value)


def checked_outputs(given: Any) -> tuple[str, ...]:
    known = get_args(Output)
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names or any(n not in known for n in names):
        raise SeparatrixError("invalid_option", f"outputs must list some of {listed(known)}.")
    return tuple(dict.fromkeys(names))


def _first_largest(scores: Floats) -> Ints:
    """`argmax` down the classes. NumPy's own is slow over many columns of few entries."""
    if scores.shape[1] < 1000 or len(scores) > 100:
        return scores.argmax(0)
    top = scores.max(axis=0)
    passed, decided = np.ones(len(top), bool), np.zeros(len(top), np.int8)
    for row in scores[:-1]:
        passed &= row < top
        decided += passed
    return decided.astype(np.intp)
