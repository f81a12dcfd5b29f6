"""Labelled rows, checked once, and stratified samples of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from separatrix.data.arrays import LARGEST, Floats, Ints, Rows, as_rows, grouped, is_sparse
from separatrix.data.labels import encode_labels, factorize, label_text
from separatrix.errors import SeparatrixError, listed


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    x: Rows
    codes: Ints
    """Each row's position in `classes`."""
    classes: tuple[str, ...]
    features: tuple[str, ...]
    weights: Floats | None = None
    groups: Ints | None = None
    """Rows with one value stay in one fold."""
    row_numbers: Ints | None = None
    """What messages call each row; by default its position, counted from 1."""
    blocks: Ints | None = None
    """Columns with one value are the dummies of one category."""
    is_sample: bool = False
    """Whether the weights stand for rows that were left out, rather than for repeats."""
    is_relative: bool = False
    """Whether each row is one observation, whatever its weight."""
    groups_are_copies: bool = False
    """Whether the groups were found rather than given."""
    indicators: frozenset[str] = frozenset()
    """The features that were sent as zeros and ones. A rare 1 among them is no outlier."""

    @classmethod
    def checked(
        cls,
        x: Any,
        codes: Ints,
        classes: Sequence[str],
        features: Sequence[str] | None = None,
        weights: Any = None,
        groups: Any = None,
        row_numbers: Any = None,
        blocks: Any = None,
    ) -> Self:
        """Check a caller's arrays against each other, and leave out rows of weight zero."""
        rows = as_rows(x)
        count, width = rows.shape
        if not count or not width:
            raise SeparatrixError(
                "empty_table", f"There are {count} rows of {width} features; give some of both."
            )
        names = numbered("x", width) if features is None else tuple(map(str, features))
        if features is not None and not len(names) == len(set(names)) == width:
            raise SeparatrixError("invalid_features", f"Give {width} distinct feature names.")
        for name, values in ("labels", codes), ("weights", weights), ("groups", groups):
            if values is not None and np.shape(values) != (count,):
                raise SeparatrixError(
                    "length_mismatch",
                    f"There are {count:,} rows but {np.size(values):,} {name}; give one per row.",
                )
        data = cls(
            rows,
            codes,
            tuple(classes),
            names,
            None if weights is None else np.asarray(weights, dtype=np.float64),
            None if groups is None else _group_codes(np.asarray(groups)),
            _as_array(row_numbers),
            None if blocks is None else np.asarray(blocks),
        )
        if data.weights is None:
            return data
        if (bad := ~((data.weights >= 0) & (data.weights < 1e15))).any():
            raise SeparatrixError(
                "invalid_weights",
                f"The weight is negative, missing or absurd in row {listed(data.numbers[bad])}. "
                "Give each row a weight from 0 to 1e15.",
            )
        return data if data.weights.all() else data.take(data.weights.nonzero()[0])

    @classmethod
    def labelled(cls, x: Any, labels: Any, **columns: Any) -> tuple[Self, NDArray[Any]]:
        """`checked`, from a label for each row. Also returns the classes as they were given."""
        names, codes = encode_labels(labels)
        return cls.checked(x, codes, [*map(label_text, names.tolist())], **columns), names

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Dense rows with the same classes and features, one part after another."""
        first = parts[0]
        if len(parts) == 1:
            return first
        weighted = any(part.weights is not None for part in parts)
        groups = [part.groups for part in parts if part.groups is not None]
        return replace(
            first,
            x=np.concatenate([part.x for part in parts]),
            codes=np.concatenate([part.codes for part in parts]),
            weights=np.concatenate([part.frequencies for part in parts]) if weighted else None,
            groups=np.concatenate(groups) if groups else None,
            row_numbers=np.concatenate([part.numbers for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def numbers(self) -> Ints:
        return np.arange(1, len(self) + 1) if self.row_numbers is None else self.row_numbers

    @property
    def frequencies(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counts(self) -> Floats:
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(np.float64)

    @property
    def unit_weights(self) -> Floats:
        """The weight of one observation of each row: all that leaving it out takes away."""
        return self.frequencies if self.is_relative else self.frequencies.clip(max=1)

    def with_weight_kind(self, kind: str | None) -> Self:
        """Relative weights are scaled to add up to Kish's effective number of rows."""
        if self.weights is None or self.is_sample:
            return self
        sums = WeightSums.of(self.weights)
        if (scale := sums.scale(kind, len(self.classes))) is None:
            return self
        weights = None if self.weights.min() == self.weights.max() else self.weights * scale
        return replace(self, weights=weights, is_relative=True)

    def refuse_unusable(self) -> None:
        """Refuse values that are infinite or whose squares would be, and gaps in sparse rows."""
        if is_sparse(self.x):
            entries = self.x.tocoo()
            bad = ~(np.abs(entries.data) < LARGEST)
            rows, columns = entries.row[bad], entries.col[bad]
        else:
            rows, columns = np.nonzero(np.abs(self.x) >= np.float64(LARGEST))
        if len(rows):
            raise SeparatrixError(
                "invalid_number",
                f"Row {self.numbers[rows[0]]}, column {listed([self.features[columns[0]]])} holds "
                f"{self.x[rows[0], columns[0]]:g}. Give a finite number below {LARGEST:g} in size.",
            )

    def take(self, rows: Ints | slice) -> Self:
        return replace(
            self,
            x=self.x[rows],
            codes=self.codes[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            row_numbers=self.numbers[rows],
        )

    def with_classes(self, classes: Sequence[str]) -> Self:
        """The same rows, coded against a list that holds at least the classes in use."""
        position = {name: k for k, name in enumerate(classes)}
        recode = np.array([position.get(name, -1) for name in self.classes], dtype=np.intp)
        return replace(self, codes=recode[self.codes], classes=tuple(classes))

    def sample(self, limit: int, seed: int) -> Self:
        """At most `limit` rows, weighted so that each class keeps its total."""
        if len(self) <= limit:
            return self
        rows, weights = stratified_sample(self.codes, self.frequencies, limit, seed)
        return replace(self.take(rows), weights=weights, is_sample=True)


class WeightSums(NamedTuple):
    """All that it takes to tell what some weights mean. They merge by addition."""

    rows: int = 0
    fractional: int = 0
    total: float = 0
    norm: float = 0
    """The root of the sum of squares, which tiny weights would underflow."""

    @classmethod
    def of(cls, weights: Floats) -> Self:
        fractional = int(np.count_nonzero(weights % 1))
        top = float(weights.max(initial=1e-300))
        return cls(
            len(weights),
            fractional,
            float(weights.sum()),
            top * float(np.linalg.norm(weights / top)),
        )

    def merge(self, other: WeightSums) -> WeightSums:
        rows, fractional = self.rows + other.rows, self.fractional + other.fractional
        return WeightSums(
            rows, fractional, self.total + other.total, math.hypot(self.norm, other.norm)
        )

    def scale(self, kind: str | None, class_count: int) -> float | None:
        """What turns relative weights into effective rows; None for frequencies."""
        if (
            not self.rows
            or (kind or ("relative" if self.fractional else "frequency")) == "frequency"
        ):
            return None
        # However few rows hold the weight, some spread within classes must be left to measure.
        return max((self.total / self.norm) ** 2, min(self.rows, class_count + 1)) / self.total


def kish_sizes(
    weights: Floats, codes: Ints, class_count: int, groups: Ints | None = None
) -> Floats:
    """Kish's effective number (K,) of rows, or of groups, in each class."""
    if groups is not None:
        unit = np.unique(groups, return_inverse=True)[1]
        cells, cell = np.unique(unit * class_count + codes, return_inverse=True)
        weights, codes = np.bincount(cell, weights), cells % class_count
    totals, squares = (np.bincount(codes, w, class_count) for w in (weights, weights**2))
    return totals**2 / squares.clip(min=1e-300)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple([f"{prefix}{j}" for j in range(1, count + 1)])


def stratified_sample(codes: Ints, weights: Floats, limit: int, seed: int) -> tuple[Ints, Floats]:
    """Positions of a random sample, and weights that restore each class's total."""
    rng = np.random.default_rng(seed)
    rows = lowest_keys(codes, rng.random(len(codes)), limit)
    if len(rows) > limit:  # There is no room for even one row of each class.
        rows = np.sort(rng.choice(rows, limit, replace=False))
    return rows, reweighted(codes[rows], weights[rows], np.bincount(codes, weights))


def lowest_keys(codes: Ints, keys: Floats, limit: int) -> Ints:
    """Positions of the lowest keys of each class: all of a rare class, equal shares of the rest."""
    members = grouped(codes, int(codes.max()) + 1)
    sizes = np.sort([len(rows) for rows in members])
    quotas = (limit - (sizes.cumsum() - sizes)) // np.arange(len(sizes), 0, -1)
    quota = max(1, int(quotas.max()))
    kept = [
        rows if len(rows) <= quota else rows[keys[rows].argpartition(quota)[:quota]]
        for rows in members
    ]
    return np.sort(np.concatenate(kept))


def reweighted(codes: Ints, weights: Floats, totals: Floats) -> Floats:
    """Scale the weights within each class so that they sum to its total."""
    return weights * totals[codes] / np.bincount(codes, weights)[codes]


def _as_array(numbers: Any) -> Ints | None:
    if isinstance(numbers, range):  # NumPy would read it number by number.
        return np.arange(numbers.start, numbers.stop, numbers.step)
    return None if numbers is None else np.asarray(numbers)


def _group_codes(groups: Any) -> Ints:
    return groups if groups.dtype.kind in "iu" else factorize(groups)[1]
