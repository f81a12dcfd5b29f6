"""The route that shows how a table would be read."""

from fastapi import Response

import separatrix
from separatrix_service.http import documentation
from separatrix_service.http.access import Right
from separatrix_service.http.dependencies import SettingsDep, UploadDep
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.options import TRAIN
from separatrix_service.tables import ColumnHints, Partition, Preview, Source, preview
from separatrix_service.training.fitting import without_id

routes = Routes("Training")


@routes.declare(
    "POST /v1/tables/preview", Right.FULL, TRAIN, body=documentation.TRAIN, answer=Preview
)
def preview_table(upload: UploadDep, settings: SettingsDep) -> Response:
    """The role that training would give each column, and why. Nothing is stored."""
    options, table = upload.open(TRAIN, settings)
    separatrix.plan_for(options.core)
    own = without_id(options.own)
    if isinstance(table, Source):
        batches = Partition(table, own, settings, ColumnHints.of(own)).batches()
        return json_response(preview(batches, own, settings))
    return json_response(preview([table], own, settings))
