"""How a new version follows the active one. Every version is stored through `add_version`."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from separatrix import Model, Notice, SeparatrixError, listed
from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.options import Options
from separatrix_service.store import Card, Origin, Payload, Store
from separatrix_service.versions import Version, decision_of


def add_version(
    store: Store, name: str, version: Version, options: Options[Any], origin: Origin, **more: Any
) -> Card:
    """Store `version`, so that what callers of the active one rely on still holds.

    The card gains `more`.
    """
    notices: list[Notice] = []
    if active := _active_card(store, name, notices):
        own = version.card()
        if "activate" not in options.own.model_fields_set and origin.action == "train":
            _refuse_worthless(own, _last_validated(store, name, active))
        version = _in_order(version, active, notices)
        version = _with_stored_decision(version, active, decision_of(own), options.core, notices)
    card = more | version.card()
    card["warnings"] = [notice._asdict() for notice in notices] + card["warnings"]
    return store.commit(
        name,
        version.payload(),
        card,
        activate=options.own.activate,
        origin=origin,
        rehearse=_rehearse,
    )


def _rehearse(payload: Payload) -> None:
    try:
        Version.from_payload("", 0, payload).model.rehearse()
    except SeparatrixError as error:
        message = f"The new version could not score a row, so it was not stored. {error.message}"
        raise SeparatrixError(error.code, message) from None


def _active_card(store: Store, name: str, notices: list[Notice]) -> Card | None:
    try:
        with suppress(ConflictError):  # A damaged card can be made again from its version.
            return store.card(name)
        version = Version.load(store, name)
        return version.card() | {"name": name, "version": version.number}
    except NotFoundError:
        return None
    except ConflictError as error:
        if error.code != "corrupt_version":
            raise
        message = "The active version is damaged, so its decision options could not be kept."
        notices.append(Notice("defaults_dropped", message))
        return None


def _last_validated(store: Store, name: str, card: Card) -> Card:
    """An update has no validation of its own, so the version that it grew from speaks for it."""
    with suppress(NotFoundError, ConflictError):
        while not card["validation"] and card.get("updated_from"):
            card = store.card(f"{name}@{card['updated_from']}")
    return card


def _in_order(version: Version, active: Card, notices: list[Notice]) -> Version:
    """Callers who send rows without names go on sending them in the active version's order."""
    schema, order = version.schema, tuple(active["features"])
    if order == schema.inputs or set(order) != set(schema.inputs):
        return version
    message = f"Rows without names keep the order of version {active['version']}: {listed(order)}."
    notices.append(Notice("feature_order_kept", message))
    row_order = None if order == schema.features else order
    return replace(version, schema=replace(schema, row_order=row_order))


def _with_stored_decision(
    version: Version,
    active: Card,
    own: dict[str, Any],
    given: dict[str, Any],
    notices: list[Notice],
) -> Version:
    """The active version's decision options fill in for those that the new one does not set."""
    model, settled = version.model, {*given, *own}
    if "costs" in own or "threshold" in own:
        settled |= {"costs", "threshold"}  # Either replaces the other.
    stored = {name: value for name, value in decision_of(active).items() if name not in settled}
    if not stored:
        return version
    what = f"{', '.join(stored)} of version {active['version']}"
    if not isinstance(model, Model) or set(model.classes) != set(active["classes"]):
        message = f"The classes have changed, so the stored {what} no longer apply."
        notices.append(Notice("defaults_dropped", message))
        return version
    clearing = f"Give {' and '.join(f'{name}=null' for name in stored)}"
    try:
        (model := model.with_defaults(**stored)).rehearse()
    except SeparatrixError as error:
        message = f"{error.message} This version would keep the stored {what}. {clearing}."
        raise SeparatrixError(error.code, message) from None
    notices.append(Notice("defaults_kept", f"Kept the stored {what}. {clearing} to clear."))
    return replace(version, model=model)


def _refuse_worthless(card: Card, active: Card) -> None:
    same = all(set(card[key]) == set(active[key]) for key in ("features", "classes"))
    if not (same and card["validation"] and active["validation"]):
        return
    new, old = card["validation"], active["validation"]
    nats, share, z = _skill(new)
    old_nats, _, old_z = _skill(old)
    # A small table cannot show much, so there it is enough to save a third of the loss.
    if (old_nats > 10 or old_z > 4.5) and not (nats > 5 or share > 1 / 3 or z > 3.5):
        raise ConflictError(
            "not_better",
            "The new version validates no better than guessing from the class shares (AUC "
            f"{new['auc'] or 0.5:.2f}), whereas version {active['version']} clearly does (AUC "
            f"{old['auc'] or 0.5:.2f}), so nothing was stored. Check that the labels belong to "
            "their rows; or give activate=true or activate=false to store it anyway.",
        )


def _skill(validation: dict[str, Any]) -> tuple[float, float, float]:
    """The log loss saved on the class shares, in all and as a share; and the z of the AUC.

    The AUC vouches for a model that ranks rows well but is too sure of itself.
    """
    entropy = -sum(p * math.log(p) for p in validation["prevalence"].values() if p)
    sizes = [rates["rows"] for rates in validation["per_class"].values() if rates["rows"]]
    loss = validation["log_loss"]
    saved = 0.0 if loss is None or not entropy else entropy - loss
    # Mann and Whitney's variance under chance, for the mean over all pairs of classes.
    variance = sum(1 / size for size in sizes) / (6 * len(sizes) * max(1, len(sizes) - 1))
    z = ((validation["auc"] or 0.5) - 0.5) / math.sqrt(variance)
    return saved * sum(sizes), saved / (entropy or 1), z
