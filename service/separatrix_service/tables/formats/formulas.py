"""Formulas that were never calculated.

A program that writes an xlsx file leaves the results out, or puts 0 for each. calamine reads
results and does not tell which cells are formulas, so this looks at the sheet's XML.
"""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

_FORMULA = re.compile(rb"<(?:\w{1,9}:)?f[ />]")
_CELL = re.compile(
    rb"""<(?:\w{1,9}:)?c\s(?P<attributes>[^<>]*+)>\s*+
    <(?:\w{1,9}:)?f\b(?:[^<>/]*+/>|[^<]*+</[^<>]*+>)\s*+
    (?:<(?:\w{1,9}:)?v>(?P<result>[^<]*+))?""",
    re.VERBOSE,
)
_ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})["']""")
_MOST_INDEX_BYTES = 2**22


def uncalculated_cells(archive: zipfile.ZipFile, sheet: str) -> list[tuple[int, int]]:
    """Their rows and columns, from 0."""
    absent, zeros, all_zero = [], [], True
    with archive.open(_part_of(archive, sheet)) as xml:
        for cell in (cell for rows in _with_formulas(xml) for cell in _CELL.finditer(rows)):
            attributes, result = cell.groups()
            if result and result not in (b"0", b"0.0"):
                all_zero = False
            elif result and all_zero:
                zeros.append(attributes)
            elif not result and b't="str"' not in attributes:  # An empty text is a result.
                absent.append(attributes)
    if zeros and all_zero and not _saved_by_a_spreadsheet(archive):
        absent += zeros
    addresses = (found.groups() for cell in absent if (found := _ADDRESS.search(cell)))
    return [
        (int(row) - 1, sum(26**at * (letter - 64) for at, letter in enumerate(letters[::-1])) - 1)
        for letters, row in addresses
    ]


def _with_formulas(xml: IO[bytes]) -> Iterator[bytes]:
    """Those blocks of whole rows that have any."""
    rest = b""
    while block := xml.read(2**20):
        rows, _, rest = (rest[-(2**20) :] + block).rpartition(b"row>")
        if (b"<f" in rows or b":f" in rows) and _FORMULA.search(rows):
            yield rows


def _saved_by_a_spreadsheet(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    about = _read(archive, "docProps/app.xml") if "docProps/app.xml" in names else b""
    return "xl/calcChain.xml" in names or b"LibreOffice" in about


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str:
    book = ElementTree.fromstring(_read(archive, "xl/workbook.xml"))
    links = ElementTree.fromstring(_read(archive, "xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    about = {entry.get("name"): entry for entry in book.findall(".//{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in about.items()}["id"]
    return "xl/" + targets[link].lstrip("/").removeprefix("xl/")


def _read(archive: zipfile.ZipFile, part: str) -> bytes:
    with archive.open(part) as file:
        if b"<!DOCTYPE" in (xml := file.read(_MOST_INDEX_BYTES)):
            raise ValueError("it declares a document type")
        return xml
