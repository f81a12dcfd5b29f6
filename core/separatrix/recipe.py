"""Follow a recipe's steps: learn them from training rows, or replay them on others."""

from collections.abc import Sequence

from separatrix.data.arrays import Rows, dense
from separatrix.data.sample import Sample
from separatrix.protocols import Prepared, Step, StepSpec


def prepare(sample: Sample, specs: Sequence[StepSpec]) -> Prepared:
    """Learn each step from the rows as the one before left them."""
    # Moments show any gap or infinity, so most tables need no other pass.
    if not any(spec.option for spec in specs) and sample.moments.is_finite:
        return Prepared(sample)
    sample.rows.refuse_unusable()
    return extended(Prepared(sample), specs)


def extended(prepared: Prepared, specs: Sequence[StepSpec]) -> Prepared:
    for spec in specs:
        found = spec.fit(prepared.sample)
        prepared = Prepared(
            found.sample,
            prepared.steps + found.steps,
            prepared.notices + found.notices,
            {**prepared.diagnostics, **found.diagnostics},
        )
    return prepared


def replay(steps: Sequence[Step], x: Rows) -> Rows:
    for step in steps:
        x = step.apply(dense(x))
    return x
