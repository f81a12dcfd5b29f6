"""The three ways to add a version. Each runs whole in one thread or process, commit included."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import separatrix
from separatrix import Model, SeparatrixError
from separatrix_service.jobs import report_progress
from separatrix_service.limits import Limits
from separatrix_service.options import IMPORT, TRAIN, UPDATE, Options
from separatrix_service.store import Action, Card, Origin, Store, split_ref
from separatrix_service.tables import Schema, Source, decode_json
from separatrix_service.training.fitting import TooHeavyError, fit_tables
from separatrix_service.training.succession import add_version
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

LIGHT_BYTES = 2**18
"""Of a model that is imported or updated without a process of its own."""


@dataclass(frozen=True)
class Submission:
    """A request for a new version, in a form that another process can take over."""

    root: Path | str
    ref: str
    upload: Upload
    limits: Limits
    idempotency_key: str | None = None
    only_if_light: bool = False
    """Raise `TooHeavyError`, rather than keep a server's thread busy for long."""
    by: str | None = None
    """The name of the caller's key."""

    @cached_property
    def store(self) -> Store:
        return Store(self.root)

    @property
    def name(self) -> str:
        return split_ref(self.ref)[0]

    @cached_property
    def fingerprint(self) -> str | None:
        """Tells a retry from another request that reuses its key."""
        if self.idempotency_key is None:
            return None
        with self.upload.source.open() as file:
            digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        digest.update(repr((self.ref, sorted(self.upload.texts), self.upload.values)).encode())
        return digest.hexdigest()

    def earlier_card(self) -> Card | None:
        number = self.store.repeated(self.name, self.idempotency_key, self.fingerprint)
        return self.store.card(f"{self.name}@{number}") if number else None

    def commit(
        self,
        version: Version,
        options: Options[Any],
        action: Action,
        replacing: int | None = None,
        **more: Any,
    ) -> Card:
        report_progress(1.0, "storing")
        origin = Origin(action, self.by, self.idempotency_key, self.fingerprint, replacing)
        return add_version(self.store, self.name, version, options, origin, **more)


def train(submission: Submission) -> Card:
    if card := submission.earlier_card():
        return card
    options, table = submission.upload.open(TRAIN, submission.limits)
    data = [table] if isinstance(table, Source) else table
    version = fit_tables(
        data, options, submission.limits, report_progress, None, submission.only_if_light
    )
    return submission.commit(version, options, "train")


def update(submission: Submission) -> Card:
    # Waiting for another update is not light either, but that one is, or it has its own process.
    if (
        submission.only_if_light
        and submission.store.resolve(submission.ref).entry.size > 8 * LIGHT_BYTES
    ):
        raise TooHeavyError
    with submission.store.updating(submission.name):
        if card := submission.earlier_card():
            return card
        old = Version.load(submission.store, submission.ref)
        model = old.gaussian("an update")
        options, table = submission.upload.read(UPDATE, submission.limits, old.label_hints)
        data, notices = old.labelled_rows(table, options.own, submission.limits)
        model = separatrix.extend(model, data).with_defaults(**options.core)
        new = replace(old, model=model).with_warnings(notices)
        replacing = old.number if split_ref(submission.ref)[1] is None else None
        return submission.commit(new, options, "update", replacing, updated_from=old.number)


def import_model(submission: Submission) -> Card:
    if submission.only_if_light and submission.upload.source.size > LIGHT_BYTES:
        raise TooHeavyError
    if card := submission.earlier_card():
        return card
    document, inside = decode_json(submission.upload.content(), submission.limits), {}
    schema = None
    if isinstance(document, dict):
        _check_counts(document, submission.limits)
        schema = document.pop("schema", None)
        inside = {"activate": document.pop("activate")} if "activate" in document else {}
    options = IMPORT.parse(submission.upload.texts, inside, submission.upload.values)
    model = separatrix.from_state(document)
    version = Version(
        model, Schema.numeric(model.features) if schema is None else Schema.from_state(schema)
    )
    if version.schema.terms != model.features:
        raise SeparatrixError("invalid_import", "schema must describe the model's features.")
    if options.core or isinstance(model, Model):
        model = version.gaussian("decision options").with_defaults(**options.core)
    return submission.commit(replace(version, model=model), options, "import")


def _check_counts(document: dict[str, Any], limits: Limits) -> None:
    counted = {
        "max_classes": ("classes", "means", "zones"),
        "max_features": ("features", "coefficients"),
    }
    for limit, keys in counted.items():
        for key in keys:
            if isinstance(value := document.get(key), list | dict):
                limits.check(limit, len(value), key, "Import a smaller model")
