"""Which columns the options and the header leave for the rules to judge."""

from separatrix import SeparatrixError, listed
from separatrix_service.tables.header import Header, is_unnamed
from separatrix_service.tables.matrix.vectors import elements
from separatrix_service.tables.options import ColumnOptions
from separatrix_service.tables.roles.names import OF_SUBJECTS, suggested_by
from separatrix_service.tables.table import Table, samples_in_columns


def candidates(
    table: Table, options: ColumnOptions, vectors: dict[str, int]
) -> tuple[list[int], list[int], frozenset[int]]:
    """The positions of possible features, of spare columns, and of unnamed ones that are filled."""
    names, header = table.names, Header(table.names)
    roles = [name for name in (options.target, options.weights) if name is not None]
    roles += [options.groups] if options.groups else []
    taken = set(table.positions(roles))
    if len(taken) < len(roles):
        raise SeparatrixError(
            "conflicting_columns", "`target`, `weights` and `groups` must be different columns."
        )
    excluded = set()
    for name in options.exclude or ():
        excluded.update(header.matching(name) or table.positions([name]))
    if options.features is not None:
        chosen = dict.fromkeys(table.positions(elements(options.features, vectors)))
        if clash := [names[at] for at in chosen if at in taken or not names[at]]:
            raise SeparatrixError(
                "conflicting_columns",
                f"{listed(clash)} cannot be a feature: it is the target, weights or groups, or has "
                "no name. Remove it from `features`.",
            )
        positions, unnamed = [at for at in chosen if at not in excluded], set()
    else:
        free = sorted(set(range(len(names))) - taken - excluded)
        unnamed = {at for at in free if is_unnamed(names[at])}
        positions = [at for at in free if at not in unnamed]
        if len(distinct := set(names)) < len(names):
            if 0 in taken and len(distinct - {""}) <= len(positions) * 0.75 > 2:
                raise samples_in_columns(names[0])  # The row of labels passed for the header.
            header.positions([names[at] for at in positions])  # Refuses duplicates.
    spare = [
        at
        for at in set(range(len(names))).difference(taken, positions)
        if suggested_by(names[at]) in OF_SUBJECTS and len(header.matching(names[at])) == 1
    ]
    filled = (at for at in unnamed if any(map(table.notation.name, table.column(at).values)))
    return positions, spare, frozenset(filled)
