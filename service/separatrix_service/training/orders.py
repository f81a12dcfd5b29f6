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
from separatrix_service.options import IMPORT, TRAIN, UPDATE
from separatrix_service.store import Card, Store, split_ref
from separatrix_service.tables import Schema, Source, decode_json
from separatrix_service.training.fitting import TooHeavyError, fit_tables
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

LIGHT_BYTES = 2**18
"""Of a model that is imported or updated without a process of its own."""


@dataclass(frozen=True)
class Order:
    root: Path
    ref: str
    upload: Upload
    limits: Limits
    idempotency_key: str | None = None
    only_if_light: bool = False
    """Raise `TooHeavyError`, rather than keep a server's thread busy for long."""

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
        self, version: Version, activate: bool, replacing: int | None = None, **more: Any
    ) -> Card:
        report_progress(1.0, "storing")
        number, _ = self.store.commit(
            self.name,
            version.payload(),
            version.card() | more,
            activate=activate,
            idempotency_key=self.idempotency_key,
            fingerprint=self.fingerprint,
            expected_active=replacing,
        )
        return self.store.card(f"{self.name}@{number}")


def train(order: Order) -> Card:
    if card := order.earlier_card():
        return card
    options, table = order.upload.open(TRAIN, order.limits)
    data = [table] if isinstance(table, Source) else table
    version = fit_tables(data, options, order.limits, report_progress, None, order.only_if_light)
    return order.commit(version, options.own.activate)


def update(order: Order) -> Card:
    # Waiting for another update is not light either, but that one is, or it has its own process.
    if order.only_if_light and order.store.resolve(order.ref).entry.size > 8 * LIGHT_BYTES:
        raise TooHeavyError
    with order.store.updating(order.name):
        if card := order.earlier_card():
            return card
        stored, payload = order.store.load(order.ref)
        old = Version.from_payload(stored.name, stored.number, payload)
        model = old.gaussian("an update")
        options, table = order.upload.read(UPDATE, order.limits, old.label_hints)
        data, notices = old.labelled_rows(table, options.own, order.limits)
        model = separatrix.extend(model, data).with_defaults(**options.core)
        new = replace(old, model=model).with_warnings(notices)
        replacing = stored.number if split_ref(order.ref)[1] is None else None
        return order.commit(new, options.own.activate, replacing, updated_from=stored.number)


def import_model(order: Order) -> Card:
    if order.only_if_light and order.upload.source.size > LIGHT_BYTES:
        raise TooHeavyError
    if card := order.earlier_card():
        return card
    document, inside = decode_json(order.upload.content(), order.limits), {}
    schema = None
    if isinstance(document, dict):
        _check_counts(document, order.limits)
        schema = document.pop("schema", None)
        inside = {"activate": document.pop("activate")} if "activate" in document else {}
    options = IMPORT.parse(order.upload.texts, inside, order.upload.values)
    model = separatrix.from_state(document)
    version = Version(
        model, Schema.numeric(model.features) if schema is None else Schema.from_state(schema)
    )
    if version.schema.terms != model.features:
        raise SeparatrixError("invalid_import", "schema must describe the model's features.")
    if options.core or isinstance(model, Model):
        model = version.gaussian("decision options").with_defaults(**options.core)
    return order.commit(replace(version, model=model), options.own.activate)


def _check_counts(document: dict[str, Any], limits: Limits) -> None:
    counted = {
        "max_classes": ("classes", "means", "zones"),
        "max_features": ("features", "coefficients"),
    }
    for limit, keys in counted.items():
        for key in keys:
            if isinstance(value := document.get(key), list | dict):
                limits.check(limit, len(value), key, "Import a smaller model")
