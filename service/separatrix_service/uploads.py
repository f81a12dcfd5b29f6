"""A posted table with its options, before either has been read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from separatrix import SeparatrixError
from separatrix_service.limits import Limits
from separatrix_service.options import Options, OptionSet, Texts
from separatrix_service.tables import (
    ColumnHints,
    FileOptions,
    Format,
    Source,
    Table,
    read_json,
    read_table,
)


@dataclass(slots=True)
class Upload:
    source: Source
    texts: Texts = ()
    values: dict[str, Any] = field(default_factory=dict)
    """The JSON part of a multipart body."""

    def content(self) -> bytes:
        """The body of a JSON request, as UTF-8."""
        return self.source.utf8()

    def open[Own: FileOptions](
        self, accepted: OptionSet[Own], limits: Limits
    ) -> tuple[Options[Own], Table | Source]:
        """The options; and the table if it is JSON, which has to be read to get at them."""
        if self.source.format is not _JSON:
            return accepted.parse(self.texts, self.values), self.source
        # The encoding is needed before the options inside can be read.
        named = (
            accepted.parse(self.texts, self.values).own.encoding if self.source.charset else None
        )
        table, inside = read_json(self.source.utf8(named), limits)
        options = accepted.parse(self.texts, self.values, inside)
        if options.own is accepted.defaults:
            return options, table
        if options.own.orientation == "columns":
            raise SeparatrixError(
                "invalid_option", "`orientation` is for files. In JSON, send a row for each sample."
            )
        return options, table.with_options(options.own)

    def read[Own: FileOptions](
        self, accepted: OptionSet[Own], limits: Limits, hints: Callable[[Own], ColumnHints]
    ) -> tuple[Options[Own], Table]:
        options, table = self.open(accepted, limits)
        if isinstance(table, Source):
            table = read_table(table, options.own, limits, hints(options.own))
        return options, table


_JSON = Format.JSON  # Looking up a member of an enumeration is slow.
