"""The route that lists how each held-out training row was scored."""

from typing import Annotated, TypedDict

import numpy as np
from fastapi import Header, Response
from pydantic import BaseModel, Field

from separatrix import DecisionOptions, evidence, plain
from separatrix.results import Message
from separatrix_service.http.access import Right
from separatrix_service.http.dependencies import Given, VersionDep
from separatrix_service.http.replies import JSON, json_response, preferred
from separatrix_service.http.routes import Routes
from separatrix_service.options import OptionSet
from separatrix_service.tables import Coded, Format, write_table

routes = Routes("Evidence", refusals=(404, 406, 409))


class CaseOptions(BaseModel):
    mistakes: bool = Field(False, description="Only the wrong cases, the most confident first.")
    offset: int = Field(0, ge=0, description="Cases to skip.")
    limit: int | None = Field(None, ge=1, description="Cases to list; by default, all.")


Cases = TypedDict(
    "Cases",
    {
        "model": str,
        "version": int,
        "total": int,
        "next_offset": int | None,
        "sampled": bool,
        "row": list[int | None],
        "truth": list[str],
        "class": list[str | None],
        "posterior": dict[str, list[float]],
        "warnings": list[Message],
    },
)


@routes.declare(
    "GET /v1/models/{ref}/cases",
    Right.FULL,
    OptionSet("CaseOptions", CaseOptions, DecisionOptions),
    answer=Cases,
    media=[Format.CSV],
)
def read_cases(
    version: VersionDep,
    given: Given[CaseOptions],
    accept: Annotated[str | None, Header(include_in_schema=False)] = None,
) -> Response:
    """Each held-out row of the training table, under any decision options."""
    form = preferred(accept, JSON, Format.CSV)
    model, own = version.gaussian("held-out cases"), given.own
    cases = evidence.held_out_cases(model, mistakes=own.mistakes, **given.core)
    total, classes = len(cases.truth), model.classes
    page = slice(min(own.offset, total), min(own.offset + (own.limit or total), total))
    truth, decided = cases.truth[page], cases.decided[page]
    rows = [None] * len(truth) if cases.rows is None else cases.rows[page].tolist()
    posterior = dict(zip(classes, np.ascontiguousarray(cases.posterior[page].T), strict=True))
    if form != JSON:
        columns = {"row": rows, "truth": Coded(truth, classes), "class": Coded(decided, classes)}
        flat = {f"posterior.{name}": column for name, column in posterior.items()}
        saved = {"content-disposition": f'attachment; filename="{version.name}-cases.csv"'}
        return Response(write_table(columns | flat, Format.CSV), 200, saved, Format.CSV)
    names = np.array([*classes, None], object)
    answer: Cases = {
        "model": version.name,
        "version": version.number,
        "total": total,
        "next_offset": page.stop if page.stop < total else None,
        "sampled": cases.is_sample,
        "row": rows,
        "truth": names[truth].tolist(),
        "class": names[decided].tolist(),
        "posterior": posterior,
        "warnings": plain(cases.warnings),
    }
    return json_response(answer)
