"""What a user should be told about a Gaussian fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from separatrix.errors import Notice, listed

if TYPE_CHECKING:
    from separatrix.methods.gaussian.heads import GaussianHead


def notices_of(head: GaussianHead, classes: Sequence[str], features: Sequence[str]) -> list[Notice]:
    covariances, method = head.covariances, head.method
    notices = covariances.columns.notices(features)
    if singular := head.pooled_further:
        culprits = sorted({*own.features.tolist() for own in singular})
        cause = f"nothing varies along {listed(features[j] for j in culprits)}"
        message = (
            f"Class {listed(classes[own.code] for own in singular)} has a singular "
            f"covariance ({cause if culprits else 'one row'}), so it was pooled toward the "
            f"common one, by {listed(f'{own.pooling:.2g}' for own in singular)}."
        )
        notices.append(Notice("singular_class", message))
    if method.solver not in ("auto", ran := head.solution.solver):
        why = "does not apply here" if head.solution.residual is None else "did not converge"
        message = f"solver={method.solver} {why}, so {ran} ran instead."
        notices.append(Notice("solver_replaced", message))
    if covariances.too_few_rows and method.is_unasked:
        message = (
            f"{head.moments.total:,.0f} rows are too few for {len(covariances.kept):,} features, "
            f"so the covariance was shrunk: cross-validation chose shrinkage={method.shrinkage:g}."
        )
        notices.append(Notice("too_few_rows", message))
    return notices
