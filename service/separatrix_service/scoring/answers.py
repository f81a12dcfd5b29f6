"""Score a table, and lay the answer out as JSON or as flat columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from separatrix import Answer, ZoneAnswer
from separatrix_service.limits import Limits
from separatrix_service.options import Options, ScoreOptions
from separatrix_service.scoring.costs import claim_echo, claim_gaps, claim_scoring
from separatrix_service.tables import Coded, Table
from separatrix_service.versions import Version

REST = "(intercept)"
"""The contribution that belongs to no feature: the class's constant and its log prior."""
FEW_ROWS = 8  # Up to here, lists encode faster than arrays.


@dataclass(slots=True)
class Scored:
    version: Version
    x: Any
    """The (rows, terms) matrix that was scored, with NaN where a value was missing."""
    answer: Answer | ZoneAnswer
    identifiers: list[Any] | None

    def to_json(self) -> bytes:
        version, answer, identifiers = self.version, self.answer, self.identifiers
        classes = version.model.classes
        body: dict[str, Any] = {"model": version.name, "version": version.number}
        if isinstance(answer, Answer):
            body["priors"] = _keyed(classes, answer.priors)
        if identifiers is not None:
            body["id"] = identifiers
        for output in answer.outputs:
            if output == "class":
                names = (*classes, None)  # An abstention is -1.
                body[output] = [*map(names.__getitem__, answer.decided.tolist())]
            else:
                body[output] = _numbers(version, output, getattr(answer, output))
        if len(answer.incomplete):
            body["incomplete"] = self._incomplete()
        body["warnings"] = answer.warnings and [notice._asdict() for notice in answer.warnings]
        return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)

    def to_columns(self, *, mark_incomplete: bool) -> dict[str, Any]:
        """The same with dotted names, such as `posterior.sick`."""
        answer = self.answer
        columns: dict[str, Any] = {} if self.identifiers is None else {"id": self.identifiers}
        for output in answer.outputs:
            if output == "class":
                columns[output] = Coded(answer.decided, self.version.model.classes)
            else:
                _flatten(output, _numbers(self.version, output, getattr(answer, output)), columns)
        if mark_incomplete and len(answer.incomplete):
            columns["incomplete"] = self._incomplete()
        return columns

    def _incomplete(self) -> Any:
        flags = np.zeros(len(self.answer.decided), bool)
        flags[self.answer.incomplete] = True
        return flags


def score(version: Version, table: Table, options: Options[ScoreOptions], limits: Limits) -> Scored:
    decision = options.core
    claim_scoring(version, table, decision, limits)
    x = version.schema.encode(table, limits, version.unused)
    claim_gaps(version, x)
    if identifiers := version.identifiers(table, options.own):
        claim_echo(identifiers, table, limits)
    answer = version.model.predict(x, row_numbers=table.row_numbers, **decision)
    return Scored(version, x, answer, identifiers)


def _numbers(version: Version, output: str, values: Any) -> dict[str, Any]:
    model, schema = version.model, version.schema
    if output != "contributions":
        return _keyed(model.axes if output == "canonical" else model.classes, values)
    if schema.levels:  # A category contributes as one feature.
        starts = np.flatnonzero(np.diff([*schema.blocks, -1], prepend=-1))
        values = np.add.reduceat(values, starts, axis=2)
    names = (*schema.features, REST if REST not in schema.features else f"({REST})")
    return {name: _keyed(names, values[:, k]) for k, name in enumerate(model.classes)}


def _keyed(names: Sequence[str], values: Any) -> dict[str, Any]:
    """The columns of an (n, names) array, or the entries of a flat one."""
    few = len(values) <= FEW_ROWS or values.ndim == 1
    return dict(zip(names, values.T.tolist() if few else np.ascontiguousarray(values.T)))  # noqa: B905


def _flatten(name: str, value: Any, columns: dict[str, Any]) -> None:
    if isinstance(value, dict):
        for key, inner in value.items():
            _flatten(f"{name}.{key}", inner, columns)
    else:
        columns[name] = np.asarray(value)
