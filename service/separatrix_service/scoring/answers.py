"""Score a table, and lay the answer out as JSON or as flat columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from separatrix import Answer, ZoneAnswer
from separatrix_service.limits import Limits
from separatrix_service.options import Options, ScoreOptions
from separatrix_service.scoring.costs import claim_echo, claim_scoring
from separatrix_service.scoring.rows import Errors, bad_rows_notice, encoded
from separatrix_service.tables import Coded, Header, Table
from separatrix_service.versions import Version

REST = "(intercept)"
"""The contribution that belongs to no feature: the class's constant and its log prior."""
_AS_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
FEW_ROWS = 64  # Up to here, lists encode faster than arrays.


@dataclass(slots=True)
class Scored:
    version: Version
    x: Any
    """The (rows, terms) matrix that was scored, with NaN where a value was missing."""
    answer: Answer | ZoneAnswer
    identifiers: list[Any] | None = None
    errors: Errors | None = None

    def is_separable(self, table: Table) -> bool:
        """Whether each row of the table has the answer that it would have had alone."""
        answer, schema = self.answer, self.version.schema
        if answer.warnings or self.errors is not None:
            return False
        if type(answer) is Answer and (answer.shifted is not None or answer.rule.priors_by_row):
            return False
        if not table.coded:
            return True
        # Text that stands for a number is read in the light of the text around it.
        names = table.names if table.named else schema.inputs
        if schema.vectors or len(names) != len(table.names):
            return False
        texts = Header([names[position] for position in table.coded])
        return not any(texts.matching(n) for n in schema.features if n not in schema.levels)

    def to_json(self) -> bytes:
        return orjson.dumps(self._document(self._listed()), option=_AS_JSON)

    def each_as_json(self) -> Iterator[bytes]:
        """For each row, what `to_json` would give of it alone."""
        document = self._document(columns := self._listed())
        leaves = [
            (document if group is columns else group, name, column)
            for group, name, column in _leaves(columns)
        ]
        for row in range(len(self.x)):
            own = slice(row, row + 1)
            for group, name, column in leaves:
                group[name] = column[own]
            yield orjson.dumps(document, option=_AS_JSON)

    def _document(self, columns: dict[str, Any]) -> dict[str, Any]:
        version, answer = self.version, self.answer
        body: dict[str, Any] = {"model": version.name, "version": version.number}
        if isinstance(answer, Answer):
            body["priors"] = _keyed(version.model.classes, answer.priors)
            if answer.shifted is not None:
                body["shifted"] = answer.shifted
        body |= columns
        body["warnings"] = answer.warnings and [notice._asdict() for notice in answer.warnings]
        return body

    def _listed(self) -> dict[str, Any]:
        columns = self._columns()
        for name in "class", "error":
            if name in columns:
                columns[name] = _decoded(columns[name])
        return columns

    def to_columns(self) -> dict[str, Any]:
        """The same with dotted names, such as `posterior.sick`."""
        columns: dict[str, Any] = {}
        for name, column in self._columns().items():
            _flatten(name, column, columns)
        return columns

    def remarks(self) -> dict[str, Any]:
        """The columns that tell what was the matter with some rows, if anything was."""
        answer = self.answer
        found: dict[str, Any] = {}
        if len(answer.incomplete):
            found["incomplete"] = self.flags(answer.incomplete)
        if len(answer.far_rows):
            found["out_of_range"] = self.flags(answer.far_rows)
        if (errors := self.errors) is not None:
            codes = np.full(len(self.x), -1)
            codes[list(errors)] = np.arange(len(errors))
            found["error"] = Coded(codes, list(errors.values()))
        return found

    def flags(self, rows: Any) -> Any:
        flags = np.zeros(len(self.x), bool)
        flags[rows] = True
        return flags

    def _columns(self) -> dict[str, Any]:
        version, answer = self.version, self.answer
        columns: dict[str, Any] = {} if self.identifiers is None else {"id": self.identifiers}
        for output in answer.outputs:
            if output == "class":
                columns[output] = Coded(answer.decided, version.model.classes)
            else:
                columns[output] = _numbers(version, output, getattr(answer, output))
        return columns | self.remarks()


def score(version: Version, table: Table, options: Options[ScoreOptions], limits: Limits) -> Scored:
    claim_scoring(version, table, options.core, limits)
    x, errors = encoded(version, table, options.own, limits)
    if identifiers := version.identifiers(table, options.own):
        claim_echo(identifiers, table, limits)
    answer = version.model.predict(x, row_numbers=table.row_numbers, **options.core)
    if errors:
        if isinstance(answer, Answer):
            answer.withhold(np.array(list(errors)), table.row_numbers)
        answer.warnings.append(bad_rows_notice(errors))
    return Scored(version, x, answer, identifiers, errors)


def _leaves(columns: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, Any]]:
    for name, column in columns.items():
        if type(column) is dict:
            yield from _leaves(column)
        else:
            yield columns, name, column


def _decoded(column: Coded) -> list[Any]:
    return [*map((*column.values, None).__getitem__, column.codes.tolist())]


def _numbers(version: Version, output: str, values: Any) -> Any:
    model, schema = version.model, version.schema
    if output == "confidence":
        return values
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
        columns[name] = np.asarray(value) if "." in name else value
