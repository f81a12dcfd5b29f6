"""Labelled rows as steps and methods see them, however they are held."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Floats, blocks, dense
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments, merge
from separatrix.errors import SeparatrixError

if TYPE_CHECKING:
    from separatrix.protocols import Step


class Scheme(NamedTuple):
    """How a training summarises its rows, and deals them into folds."""

    parts: int = 5
    seed: int = 0
    by_class: bool = False
    """Whether the method needs a scatter for each class, whatever that costs."""


class Sample(ABC):
    scheme: Scheme
    real: Sample | None = None
    """The same without synthetic rows, if it has any."""

    @property
    @abstractmethod
    def rows(self) -> Dataset:
        """Every row; or, if they were streamed, a weighted sample of them."""

    @property
    def features(self) -> tuple[str, ...]:
        return self.rows.features

    @cached_property
    def moments(self) -> Moments:
        """Of every row. A missing value leaves them not finite."""
        return moments_of(self.rows, self.scheme.by_class)

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """What was worked out from the moments, for settings that can share it."""
        return {}

    @property
    def observed(self) -> Sample:
        return self.real or self

    @property
    def readable(self) -> Sample:
        """The sample before any opaque step."""
        return self

    @property
    def is_at_hand(self) -> bool:
        """Whether `rows` are all of them, all real, and cheap to pass over again."""
        return self.real is None and self.readable is self and not self.rows.is_sample

    def with_rows(self, rows: Dataset) -> Sample:
        require_two_classes(rows.counts)
        return RowSample(rows, self.scheme)

    def mapped(self, step: Step) -> Sample:
        real = self.real and self.real.mapped(step)
        if step.is_opaque:
            return MappedSample(self, step, self.scheme, real)
        return RowSample(_mapped(self.rows, step), self.scheme, real)

    def without_rows(self) -> Sample:
        """The same, with moments from which no row can be read back."""
        bare = RowSample(self.rows, self.scheme, self.real and self.real.without_rows())
        bare.moments = self.moments.without_rows()
        return bare

    def without_empty_classes(self) -> Sample:
        require_two_classes(counts := self.moments.counts)
        if np.count_nonzero(counts) == len(counts):
            return self
        return FewerClasses(self, self.scheme, self.real and self.real.without_empty_classes())


@dataclass(eq=False)
class RowSample(Sample):
    data: Dataset
    scheme: Scheme
    real: Sample | None = None

    @property
    def rows(self) -> Dataset:
        return self.data


@dataclass(eq=False)
class MappedSample(Sample):
    """Rows after a step that may widen them many times, so their moments are taken in blocks."""

    source: Sample
    step: Step
    scheme: Scheme
    real: Sample | None

    @cached_property
    def rows(self) -> Dataset:
        return _mapped(self.source.rows, self.step)

    @property
    def readable(self) -> Sample:
        return self.source.readable

    @cached_property
    def moments(self) -> Moments:
        data, merged = self.source.rows, list[Moments]()
        for span in blocks(len(data), len(self.step.names(data.features)), least=8192):
            part = moments_of(_mapped(data.take(span), self.step), self.scheme.by_class)
            merged = [merge([*merged, part])]
        return merged[0].centred()


@dataclass(eq=False)
class FewerClasses(Sample):
    """A fold's training rows can lack a class."""

    source: Sample
    scheme: Scheme
    real: Sample | None

    @cached_property
    def rows(self) -> Dataset:
        data = self.source.rows
        return data.with_classes([data.classes[k] for k in self.source.moments.present])

    @cached_property
    def moments(self) -> Moments:
        return self.source.moments.without_empty_classes()


def _mapped(data: Dataset, step: Step) -> Dataset:
    names = step.names(data.features)
    same = data.blocks if names == data.features else None
    return replace(data, x=step.apply(dense(data.x)), features=names, blocks=same)


def require_two_classes(counts: Floats) -> None:
    if np.count_nonzero(counts) < 2:
        raise SeparatrixError(
            "too_few_classes",
            "The usable rows all have one label. Give rows of another class, and check the target.",
        )
