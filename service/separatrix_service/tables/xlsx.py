"""Excel workbooks. calamine reads the cells, once a scan of the XML shows that to be safe."""

import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any
from xml.parsers import expat

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from separatrix import SeparatrixError, label_text, listed
from separatrix_service.limits import Limits
from separatrix_service.tables.cells import NA_MARKS, Notation, decimal_shown, tidy
from separatrix_service.tables.header import folded, header_row
from separatrix_service.tables.hints import ColumnHints
from separatrix_service.tables.options import FileOptions
from separatrix_service.tables.source import Source
from separatrix_service.tables.table import (
    Table,
    check_inflated,
    check_shape,
    empty_table,
    table_of,
)

_ADDRESS = re.compile(r"([A-Za-z]{1,3})([0-9]{1,7})")
_DAMAGE = (
    *(CalamineError, expat.ExpatError, zipfile.BadZipFile, zlib.error),
    *(EOFError, LookupError, OSError, OverflowError, RuntimeError, ValueError),
)


def read_xlsx(source: Source, options: FileOptions, limits: Limits, hints: ColumnHints) -> Table:
    with source.open() as file:
        try:
            archive = zipfile.ZipFile(file)
            check_inflated(sum(part.file_size for part in archive.infolist()), limits)
            # zipfile stops at each part's declared size, so this also catches a false one.
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} is damaged")
            lengths = _shared_lengths(archive, limits)
            sheets = _sheet_parts(archive, options.sheet)
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
            first = None
            for name, part in sheets.items():
                scan = _SheetScan(lengths, limits)
                _parse(archive, part, scan.start, scan.text)
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
                for (row, column), error in scan.errors.items():
                    rows[row - 1][column - 1] = error
                if table := _table(rows, hints):
                    if hints.expected <= {column.casefold() for column in table.names}:
                        return table
                    first = first or table
        except SeparatrixError:
            raise
        except BaseException as error:
            # A panic in calamine is not an Exception, and its class cannot be imported.
            if isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException":
                raise source.unreadable("xlsx", error) from None
            raise
    if first is None:
        raise empty_table()
    return first


def _table(sheet: list[list[Any]], hints: ColumnHints) -> Table | None:
    filled = [at for at, row in enumerate(sheet) if any(str(cell).strip() for cell in row)]
    if len(filled) < 2:
        return None
    top = [list(map(label_text, sheet[at])) for at in filled[:100]]
    header = header_row(top, hints.expected)
    kept = filled[header + 1 :]
    columns = [
        [None if cell == "" else cell for cell in cells]
        for cells in zip(*(sheet[at] for at in kept), strict=True)
    ]
    if not columns:
        return None
    table = table_of(tuple(map(tidy, top[header])), columns, np.array(kept) + 1)
    texts = (
        tidy(cell)
        for position, column in table.coded.items()
        if table.names[position].casefold() not in hints.text
        for cell in column.values[:100]
        if isinstance(cell, str)
    )
    table.notation = Notation(decimal_shown(texts), hints.decimal, na_values=NA_MARKS)
    return table


def _parse(
    archive: zipfile.ZipFile,
    part: str,
    start: Callable[[str, dict[str, str]], None],
    text: Callable[[str], None] | None = None,
) -> None:
    def refuse_doctype(*_: object) -> None:
        raise ValueError("it declares a document type")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = lambda tag, attributes: start(tag.rpartition(":")[2], attributes)
    parser.CharacterDataHandler = text
    with archive.open(part) as stream:
        while block := stream.read(2**20):
            parser.Parse(block)
    parser.Parse(b"", True)


def _elements(archive: zipfile.ZipFile, part: str, wanted: str) -> list[dict[str, str]]:
    found: list[dict[str, str]] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag == wanted:
            found.append({key.rpartition(":")[2]: value for key, value in attributes.items()})

    _parse(archive, part, start)
    return found


def _sheet_parts(archive: zipfile.ZipFile, chosen: str | None) -> dict[str, str]:
    """The chosen sheet, or else every visible one, with the part that holds it."""
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
    parts = {link["Id"]: "xl/" + link["Target"].lstrip("/").removeprefix("xl/") for link in links}
    sheets = _elements(archive, "xl/workbook.xml", "sheet")
    if len({sheet["name"] for sheet in sheets}) < len(sheets):
        raise ValueError("two sheets have one name")
    if chosen is None:
        wanted = [sheet for sheet in sheets if sheet.get("state", "visible") == "visible"]
    elif not (wanted := [sheet for sheet in sheets if folded(sheet["name"]) == folded(chosen)]):
        raise SeparatrixError(
            "unknown_sheet",
            f"The workbook has no sheet {listed([chosen])}. "
            f"Set `sheet` to one of {listed(sheet['name'] for sheet in sheets)}.",
        )
    return {sheet["name"]: parts[sheet["id"]] for sheet in wanted}


def _shared_lengths(archive: zipfile.ZipFile, limits: Limits) -> list[int]:
    """The length of each shared string, which calamine copies into every cell that uses it."""
    lengths = [0]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag == "si":
            lengths.append(0)
        elif tag == "sst":
            check_shape(int(attributes.get("uniqueCount", 0)), 1, limits)

    def text(piece: str) -> None:
        lengths[-1] += len(piece)

    for part in archive.namelist():
        if part.lower() == "xl/sharedstrings.xml":
            _parse(archive, part, start, text)
    return lengths[1:]


class _SheetScan:
    """Checks the rectangle that calamine will allocate, and finds the errors that it hides."""

    def __init__(self, lengths: list[int], limits: Limits) -> None:
        self.lengths, self.limits = lengths, limits
        self.errors: dict[tuple[int, int], str] = {}
        self.row = self.column = self.height = self.width = self.characters = 0
        self.kind = self.tag = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag
        if tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "c":
            self.kind, self.column = attributes.get("t", ""), self.column + 1
            if "r" in attributes:
                if not (address := _ADDRESS.fullmatch(attributes["r"])):
                    raise ValueError("a cell has no valid address")
                self.row, self.column = int(address[2]), 0
                for letter in address[1].upper():
                    self.column = 26 * self.column + ord(letter) - ord("A") + 1
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            check_shape(self.height, self.width, self.limits)

    def text(self, piece: str) -> None:
        if self.tag == "v" and piece.strip():
            if self.kind == "e":
                self.errors[self.row, self.column] = piece
            elif self.kind == "s":
                self.characters += self.lengths[int(piece)]
                check_inflated(self.characters, self.limits)
