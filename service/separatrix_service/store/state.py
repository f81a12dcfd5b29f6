"""A model's state file: the one record of which versions exist and which is active."""

import hashlib
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self

import msgspec

from separatrix_service.errors import ConflictError, NotFoundError

FORMAT = 2
"""Of the versions that this release writes."""
_STATE_FORMAT = 1
PAYLOAD, CARD, PENDING = "joblib", "card.json", "pending"
"""The parts of a version, as their files end."""

type Action = Literal["train", "update", "import", "activate", "delete"]


class LostStateError(ConflictError):
    @classmethod
    def of(cls, name: str, how: str) -> Self:
        return cls(
            "corrupt_state",
            f"The state file of {name!r} is {how}. Run `separatrix check --repair` to rebuild it, "
            "or restore it from a backup, or delete the model.",
        )


class Event(msgspec.Struct, frozen=True):
    time: str
    action: str
    version: int | None
    """None where a whole model was deleted."""
    by: str | None


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    size: int
    sha256: str
    card_sha256: str
    key_sha256: str | None = None
    fingerprint: str | None = None


class Version(NamedTuple):
    """One immutable version. The entry tells it from a namesake in a store that was replaced."""

    name: str
    number: int
    entry: Entry

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"

    def checksum(self, part: str) -> str:
        return self.entry.card_sha256 if part == CARD else self.entry.sha256


class _Sealed(msgspec.Struct):
    format: int
    sha256: str
    state: msgspec.Raw


class State(msgspec.Struct):
    name: str
    counter: int = 0
    active: int | None = None
    versions: dict[int, Entry] = {}
    events: list[Event] = []

    @classmethod
    def decode(cls, content: bytes, name: str) -> Self:
        try:
            sealed = msgspec.json.decode(content, type=_Sealed)
            check_format(sealed.format, f"The state file of {name!r}", _STATE_FORMAT)
            if sha256(bytes(sealed.state)) == sealed.sha256:
                return msgspec.json.decode(sealed.state, type=cls)
        except msgspec.DecodeError, UnicodeDecodeError:
            pass
        raise LostStateError.of(name, "damaged")

    def encode(self) -> bytes:
        body = msgspec.json.encode(self)
        return msgspec.json.encode(_Sealed(_STATE_FORMAT, sha256(body), msgspec.Raw(body)))

    @property
    def age(self) -> tuple[int, int]:
        """Of two states of one model, the later has the greater age."""
        return self.counter, len(self.events)

    def emptied(self, name: str) -> State:
        """What outlives the model's deletion."""
        return State(name, self.counter, events=self.events)

    def log(self, action: Action, number: int | None, by: str | None) -> Event:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.events.append(Event(now, action, number, by))
        return self.events[-1]

    def version(self, number: int | None) -> Version:
        """The numbered version, or for None the active one."""
        if number is None and (number := self.active) is None:
            raise NotFoundError(
                "no_active_version",
                f"No version of {self.name!r} is active. Activate one, or name one, such as "
                f"{self.name}@{max(self.versions)}.",
            )
        if number not in self.versions:
            raise NotFoundError(
                "version_not_found",
                f"{self.name!r} has no version {number}. Its latest is {max(self.versions)}.",
            )
        return Version(self.name, number, self.versions[number])

    def repeated(self, key: str | None, fingerprint: str | None) -> int | None:
        """The version that an earlier request with this idempotency key made."""
        if key is None:
            return None
        digest = sha256(key.encode())
        for number, entry in self.versions.items():
            if entry.key_sha256 == digest:
                if entry.fingerprint == fingerprint:
                    return number
                raise ConflictError(
                    "idempotency_key_reused",
                    f"This Idempotency-Key made {self.name}@{number} from a different request. "
                    "Use a new key for new data or options.",
                )
        return None


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_format(found: int, what: str, latest: int = FORMAT) -> None:
    if found > latest:
        raise ConflictError(
            "future_format",
            f"{what} has format {found}, but this release reads up to {latest}. "
            "Upgrade Separatrix.",
        )
