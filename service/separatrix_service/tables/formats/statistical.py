"""SPSS, Stata and SAS files. pyreadstat reads their declared missing codes as missing."""

from collections.abc import Iterator
from dataclasses import replace

from separatrix_service.tables.cells import tidy
from separatrix_service.tables.formats.isolation import isolated
from separatrix_service.tables.header import folded
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Format
from separatrix_service.tables.table import Table, check_shape, table_of

_FUNCTIONS = {Format.SPSS: "read_sav", Format.STATA: "read_dta", Format.SAS: "read_sas7bdat"}


def read_statistical(partition: Partition, _cells: int | None) -> Iterator[Table]:
    function, hints = _FUNCTIONS[partition.source.format], partition.hints
    columns, value_labels = isolated(partition, "variables", function, partition.options.encoding)
    rows = max(map(len, columns.values()), default=0)
    check_shape(rows, len(columns), partition.limits)
    categories = set()
    for position, (name, cells) in enumerate(columns.items()):
        if not (labels := value_labels.get(name)) or folded(name) in hints.numbers:
            continue
        # A scale often has labels at its ends only, or for a missing code.
        if folded(name) in hints.text or all(c in labels or c in (None, "") for c in set(cells)):
            columns[name] = [labels.get(cell, cell) for cell in cells]
            categories.add(position)
    table = table_of(tuple(map(tidy, columns)), list(columns.values()), range(1, rows + 1))
    for position in categories & table.coded.keys():
        table.coded[position] = replace(table.coded[position], kind="category")
    table.source_bytes = partition.size
    yield table
