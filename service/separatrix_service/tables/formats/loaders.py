"""The program that isolation.py runs. It imports nothing of ours, so that it starts quickly."""

import gc
import io
import pickle
import resource
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

lazy import pyreadstat
lazy import python_calamine


def sheets(file: BinaryIO, chosen: str | None) -> Iterator[Any]:
    """Every sheet's name; then the name and rows of the `chosen` one, or of each visible one."""
    workbook = python_calamine.load_workbook(file)
    yield workbook.sheet_names
    for about in workbook.sheets_metadata:
        visible = about.visible == python_calamine.SheetVisibleEnum.Visible
        if visible if chosen is None else about.name.strip().casefold() == chosen:
            yield about.name
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            yield sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)


def variables(file: BinaryIO, function: str, encoding: str | None) -> Iterator[Any]:
    """The values of each variable; then the labels that they have."""
    columns, about = getattr(pyreadstat, function)(file, encoding=encoding, output_format="dict")
    yield columns
    yield about.variable_value_labels


def main() -> None:
    memory, loader, data, arguments = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for limit, most in (resource.RLIMIT_DATA, memory), (resource.RLIMIT_CPU, memory // 2**24):
        soft, hard = resource.getrlimit(limit)
        if memory < 2**50 and (soft == resource.RLIM_INFINITY or soft > most):
            resource.setrlimit(limit, (most, hard))
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        for item in globals()[loader](file, *arguments):
            pickler = pickle.Pickler(sys.stdout.buffer)
            pickler.dispatch_table = {python_calamine.CellError: lambda cell: (str, (cell.value,))}
            pickler.fast = True  # No row refers to another.
            pickler.dump(item)
            sys.stdout.flush()


if __name__ == "__main__":
    gc.disable()  # Nothing here is garbage, and collections would visit every row.
    sys.tracebacklimit = 0
    main()
