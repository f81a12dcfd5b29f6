"""How large a request may be. Each limit is a server setting."""

import os
import sys

from pydantic import BaseModel, Field

from separatrix import LimitError

MIB = 2**20


class Limits(BaseModel):
    max_body_bytes: int = Field(1024 * MIB, gt=0, description="Size of a request body.")
    max_json_bytes: int = Field(256 * MIB, gt=0, description="Size of a JSON body.")
    max_inflated_bytes: int = Field(
        2048 * MIB, gt=0, description="Size of a compressed table once inflated."
    )
    max_nesting: int = Field(16, gt=0, description="Depth of arrays and objects in JSON.")
    max_cells: int = Field(200_000_000, gt=0, description="Rows times columns of a table.")
    max_output_cells: int = Field(50_000_000, gt=0, description="Numbers in an answer.")
    max_features: int = Field(500_000, gt=0, description="Columns, counting each dummy.")
    max_classes: int = Field(10_000, gt=0, description="Classes of a model.")
    max_levels: int = Field(1_000, gt=0, description="Levels of one category.")
    max_dense_side: int = Field(
        10_000, gt=0, description="The smaller of a training table's rows and features."
    )
    max_landmarks: int = Field(2_000, gt=0, description="Landmarks of a kernel model.")
    max_folds: int = Field(100, gt=0, description="Folds of a cross-validation.")
    max_replicates: int = Field(10_000, gt=0, description="Bootstrap replicates.")

    def check(self, limit: str, size: int, what: str, cure: str) -> None:
        """Refuse a `size` past the named limit; `what` is a plural such as "cells in the table"."""
        if size > (most := getattr(self, limit)):
            raise LimitError(
                limit.removeprefix("max_") + "_limit",
                f"{size:,} {what} exceed the limit of {most:,}. "
                f"{cure}, or raise SEPARATRIX_{limit.upper()}.",
            )


def command_line_limits() -> Limits:
    """None but the levels of a category, which is what tells one from free text."""
    levels = os.environ.get("SEPARATRIX_MAX_LEVELS") or Limits().max_levels
    return Limits.model_validate(
        dict.fromkeys(Limits.model_fields, sys.maxsize) | {"max_levels": levels}
    )
