"""The options of each operation, read alike from JSON, query strings and command-line flags."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, get_args, get_origin

import orjson
from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from separatrix import DecisionOptions, SeparatrixError, TrainingOptions, listed, refuse_unknown
from separatrix_service.tables import ColumnOptions, FileOptions
from separatrix_service.tables.options import LabelCase

Texts = Iterable[tuple[str, str]]
"""Options as a query string or a command line gives them: a list or mapping repeats its name."""


class Activation(BaseModel):
    activate: bool = Field(True, description="Whether the new version becomes the active one.")


class TrainOptions(Activation, FileOptions, ColumnOptions):
    id: str | None = Field(
        None, description="A column that is no feature, and is copied into answers that have it."
    )


class LabelOptions(FileOptions):
    target: str | None = Field(None, description="The class column; by default, as in training.")
    weights: str | None = Field(None, description="Row frequencies; by default, as in training.")
    groups: str | None = Field(None, description="The subjects; by default, as in training.")
    label_case: LabelCase | None = ColumnOptions.model_fields["label_case"]  # type: ignore[assignment]


class UpdateOptions(Activation, LabelOptions):
    pass


class RowOptions(FileOptions):
    bad_rows: Literal["refuse", "abstain"] = Field(
        "refuse",
        description="With `abstain`, a row with a bad cell or an unseen level gets nulls and an "
        "entry under `error`, and the rest are scored.",
    )


class ScoreOptions(RowOptions):
    id: str | None = Field(None, description="A column to copy into the answer.")


class Paging(BaseModel):
    offset: int = Field(0, ge=0, description="Entries to skip.")
    limit: int = Field(100, ge=1, le=1000, description="Entries to list.")


class NoOptions(BaseModel):
    pass


@dataclass(slots=True)
class Options[Own: BaseModel]:
    own: Own
    """Those that the service acts on."""
    core: dict[str, Any]
    """Those that it hands to the core, which checks them."""


class OptionSet[Own: BaseModel]:
    def __init__(self, title: str, own: type[Own], *core: type[Any]) -> None:
        self._title, self._own, self.defaults = title, own, own()
        self._core = {field.name: field for group in core for field in fields(group)}

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        return self.model.model_fields

    @cached_property
    def model(self) -> type[BaseModel]:
        """All the options as one model, to describe them."""
        described: dict[str, Any] = {
            name: (
                field.type,
                Field(field.default, description=field.metadata["description"]),
            )
            for name, field in self._core.items()
        }
        return create_model(self._title, __base__=self._own, **described)

    def parse(self, texts: Texts, *values: Mapping[str, Any]) -> Options[Own]:
        """Join options from text and from JSON objects. One given twice is refused."""
        given = self._from_texts(texts) if texts else {}
        for more in values:
            if given and (twice := given.keys() & more.keys()):
                raise _repeated(sorted(twice))
            given |= more
        if not given or given.keys() <= self._core.keys():
            return Options(self.defaults, given)
        own = {name: given.pop(name) for name in list(given) if name not in self._core}
        self.refuse_unknown(own)
        try:
            return Options(self._own.model_validate(own, strict=True), given)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise SeparatrixError("invalid_option", f"{first['loc'][0]}: {cause}.") from None

    def takes_several(self, name: str) -> bool:
        return not {list, dict}.isdisjoint(self._kinds[name])

    @cached_property
    def _kinds(self) -> dict[str, set[Any]]:
        types: dict[str, Any] = {
            name: field.annotation for name, field in self._own.model_fields.items()
        }
        types |= {name: field.type for name, field in self._core.items()}
        return {
            name: {get_origin(kind) or kind for kind in (union, *get_args(union))}
            for name, union in types.items()
        }

    def refuse_unknown(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self._kinds]:
            if not self._kinds:
                raise SeparatrixError(
                    "unknown_option",
                    f"{listed(unknown)} is no option here: this route takes none. Leave it out; "
                    "a version goes in the path, as in /v1/models/NAME@1.",
                )
            refuse_unknown(unknown, self._kinds)

    def _from_texts(self, texts: Texts) -> dict[str, Any]:
        gathered: dict[str, list[str]] = {}
        for name, text in texts:
            gathered.setdefault(name, []).append(text)
        self.refuse_unknown(gathered)
        return {name: self._from_text(name, own) for name, own in gathered.items()}

    def _from_text(self, name: str, texts: list[str]) -> Any:
        kinds, first = self._kinds[name], texts[0]
        if (name in self._core or name == "id") and texts in (["null"], [""]):
            return None
        if list in kinds:
            return ",".join(texts).split(",") if name == "outputs" else texts
        if dict in kinds:
            return _mapping(name, texts)
        if len(texts) > 1:
            raise _repeated([name])
        if bool in kinds:
            return {"true": True, "1": True, "false": False, "0": False}.get(first.lower(), first)
        return _number(first) if int in kinds or float in kinds else first


def _mapping(name: str, texts: list[str]) -> Any:
    if len(texts) == 1 and texts[0].startswith("{") and texts[0].endswith("}"):
        try:
            return orjson.loads(texts[0])
        except orjson.JSONDecodeError as error:
            raise SeparatrixError("invalid_option", f"{name} is not valid JSON: {error}.") from None
    if name == "costs":
        raise SeparatrixError(
            "invalid_option", 'costs needs JSON, such as {"sick": {"healthy": 9}}.'
        )
    if len(texts) == 1 and ":" not in texts[0]:
        return texts[0]
    mapping = {}
    for text in texts:
        key, _, value = text.rpartition(":")
        if not key or key in mapping:
            raise SeparatrixError(
                "invalid_option",
                f"{name}={listed([text])} must be class:value, with each class named once.",
            )
        mapping[key] = _number(value)
    return mapping


def _number(text: str) -> int | float | str:
    """Text that is no number stays text, so that the option's own check can name it."""
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text


def _repeated(names: list[str]) -> SeparatrixError:
    return SeparatrixError("repeated_option", f"{listed(names)} is given twice. Give it once.")


TRAIN = OptionSet("TrainingOptions", TrainOptions, TrainingOptions, DecisionOptions)
UPDATE = OptionSet("UpdateOptions", UpdateOptions, DecisionOptions)
IMPORT = OptionSet("ImportOptions", Activation, DecisionOptions)
PREDICT = OptionSet("PredictOptions", ScoreOptions, DecisionOptions)
PREVALENCE = OptionSet("PrevalenceOptions", RowOptions)
PAGING = OptionSet("Paging", Paging)
NO_OPTIONS = OptionSet("NoOptions", NoOptions)
ANALYSIS = OptionSet("AnalysisOptions", NoOptions, DecisionOptions)
