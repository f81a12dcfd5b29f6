"""The ways to add a version. Each runs whole in one process, commit included."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import separatrix
from separatrix import Notice, SeparatrixError
from separatrix_service import estimate
from separatrix_service.jobs import report_progress
from separatrix_service.limits import Limits
from separatrix_service.options import IMPORT, TRAIN, UPDATE, Options
from separatrix_service.provenance import describing
from separatrix_service.store import Action, Card, Origin, Store, split_ref
from separatrix_service.tables import Schema, Source, decode_json
from separatrix_service.training.fitting import fit_tables
from separatrix_service.training.succession import add_version
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version


@dataclass(frozen=True)
class Submission:
    """A request for a new version, in a form that another process can take over."""

    root: Path | str
    ref: str
    upload: Upload
    limits: Limits
    idempotency_key: str | None = None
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

    def document(self) -> Any:
        estimate.claim(estimate.decoding(self.upload.source.size))
        return decode_json(self.upload.content(), self.limits)

    def earlier_card(self) -> Card | None:
        number = self.store.repeated(self.name, self.idempotency_key, self.fingerprint)
        return self.store.card(f"{self.name}@{number}") if number else None

    @contextmanager
    def changing(self) -> Iterator[tuple[Version, dict[str, Any] | None]]:
        """The version that `ref` names, and its card's `data`. Racing changes take turns."""
        size = self.store.resolve(self.ref).entry.size
        estimate.claim(estimate.Cost(5e-8 * size, 10 * size))
        with self.store.updating(self.name):
            old = Version.load(self.store, self.ref)
            yield old, self.store.card(old.ref).get("data")

    def commit(self, version: Version, options: Options[Any], action: Action, **more: Any) -> Card:
        """A `version` that has a number was made from the stored one of that number."""
        report_progress(1.0, "storing")
        replacing = version.number if version.number and self.ref == self.name else None
        origin = Origin(action, self.by, self.idempotency_key, self.fingerprint, replacing)
        more |= {"updated_from": version.number} if version.number else {}
        return add_version(self.store, self.name, version, options, origin, **more)


def train(submission: Submission) -> Card:
    if card := submission.earlier_card():
        return card
    upload, limits = submission.upload, submission.limits
    with describing([upload.source]) as described:
        options, table = upload.open(TRAIN, limits)
        data = [table] if isinstance(table, Source) else table
        version = fit_tables(data, options, limits, report_progress)
        return submission.commit(version, options, "train", data=described(version.rows))


def update(submission: Submission) -> Card:
    if card := submission.earlier_card():
        return card
    upload, limits = submission.upload, submission.limits
    with submission.changing() as (old, old_data), describing([upload.source]) as described:
        model = old.gaussian("an update")
        options, table = upload.read(UPDATE, limits, old.label_hints)
        rows, notices = old.labelled_rows(table, options.own, limits)
        data = described(len(table))
        if old_data and old_data["sha256"] == data["sha256"]:
            message = (
                f"Version {old.number} was made from this very table, so its rows count twice."
            )
            notices.append(Notice("repeated_table", message))
        new = replace(old, model=separatrix.extend(model, rows)).with_warnings(notices)
        return submission.commit(new.with_defaults(options.core), options, "update", data=data)


def set_defaults(submission: Submission) -> Card:
    """The same model and evidence under other decision options."""
    if card := submission.earlier_card():
        return card
    upload = submission.upload
    given = submission.document() if upload.source.size else {}
    options = IMPORT.parse(upload.texts, upload.values, given) if isinstance(given, dict) else None
    if not (options and options.core):
        raise SeparatrixError(
            "no_defaults", 'Send decision options, such as {"priors": {"sick": 0.01}}.'
        )
    with submission.changing() as (old, data):
        return submission.commit(old.with_defaults(options.core), options, "update", data=data)


def import_model(submission: Submission) -> Card:
    if card := submission.earlier_card():
        return card
    document, inside = submission.document(), {}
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
    return submission.commit(version.with_defaults(options.core), options, "import", data=None)


def _check_counts(document: dict[str, Any], limits: Limits) -> None:
    counted = {
        "max_classes": ("classes", "means", "zones"),
        "max_features": ("features", "coefficients"),
    }
    for limit, keys in counted.items():
        for key in keys:
            if isinstance(value := document.get(key), list | dict):
                limits.check(limit, len(value), key, "Import a smaller model")
