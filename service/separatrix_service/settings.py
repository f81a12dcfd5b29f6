"""The server's settings. Each is read from the variable `SEPARATRIX_<NAME>`."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from separatrix_service.limits import MIB, Limits


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="SEPARATRIX_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = Field("127.0.0.1", description="Address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on; 0 picks a free one.")
    root_path: str = Field(
        "", pattern=r"^(/[\w.~-]+)*$", description="Path under which a proxy shows the server."
    )
    store: str = Field("models", description="Folder of the stored models, or s3://bucket/prefix.")
    workers: int = Field(1, gt=0, description="Processes that answer requests.")
    api_key: SecretStr | None = Field(None, description="Key that may do everything.")
    api_key_file: Path | None = Field(None, description="File of API keys.")
    predict_key: SecretStr | None = Field(None, description="Key that may score and read cards.")
    predict_key_file: Path | None = Field(None, description="File of predict keys.")
    allow_anonymous: bool = Field(False, description="Listen beyond loopback with no key.")
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Comma-separated names of this server, besides localhost and IP addresses."
    )
    cache_bytes: int = Field(512 * MIB, gt=0, description="Models kept loaded, per worker.")
    memory_bytes: int = Field(
        1536 * MIB, gt=0, description="Memory of all requests in flight, per worker."
    )
    max_header_bytes: int = Field(65_536, gt=0, description="Size of a request's line and headers.")
    read_seconds: float = Field(
        30, gt=0, description="Silence after which a client that is sending or reading is dropped."
    )
    unready_seconds: int = Field(
        2, ge=0, description="Time on shutdown in which the server is unready but still accepts."
    )
    monitor_rows: int = Field(
        10_000, ge=0, description="Recent rows of a version that are monitored; 0 turns that off."
    )
    monitor_days: float = Field(30, gt=0, description="Age at which the monitor forgets rows.")
    max_running_fits: int = Field(2, gt=0, description="Fits running at once, per worker.")
    max_queued_fits: int = Field(32, ge=0, description="Fits waiting their turn, per worker.")
    max_fit_seconds: float = Field(3600, gt=0, description="Duration of one request's work.")
    max_fit_bytes: int = Field(8192 * MIB, gt=0, description="Memory of one request's work.")
    drain_seconds: int = Field(
        25, ge=0, description="Time given to open requests on shutdown, and then to jobs."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="Least severe level that is logged."
    )
    access_log: bool = Field(False, description="Also log successful scoring and reading.")
    tracing: bool = Field(False, description="Send an OpenTelemetry span for each request.")

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @field_validator("store", mode="before")
    @classmethod
    def _as_text(cls, store: str | Path) -> str:
        return str(store)

    @field_validator("root_path", mode="before")
    @classmethod
    def _one_slash(cls, path: str) -> str:
        return f"/{path.strip('/')}".removesuffix("/")

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: str | tuple[str, ...]) -> list[str]:
        names = hosts.split(",") if isinstance(hosts, str) else hosts
        return [name.strip().lower() for name in names if name.strip()]

    @field_validator("api_key", "predict_key")
    @classmethod
    def _trimmed(cls, key: SecretStr | None) -> SecretStr | None:
        return SecretStr(key.get_secret_value().strip()) or None if key else None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        full = _keys("API_KEY", self.api_key, self.api_key_file)
        lesser = _keys("PREDICT_KEY", self.predict_key, self.predict_key_file)
        if full & lesser:
            raise ValueError("The predict key equals the API key. Give it a value of its own.")
        if not (full or lesser or self.allow_anonymous or _is_local(self.host)):
            raise ValueError(
                f"Anyone who can reach {self.host} could replace or delete models. Set "
                "SEPARATRIX_API_KEY, or SEPARATRIX_ALLOW_ANONYMOUS=true on a network you trust."
            )
        return self


def keys_in(file: Path) -> dict[str, str]:
    """Each key with its name, from lines of `name key`. Any other line is a key with no name."""
    text, keys = file.read_text(encoding="utf-8-sig"), {}
    if len(text.split()) == 1:  # Even one that starts with #.
        return {text.strip(): ""}
    for line in map(str.strip, text.splitlines()):
        if line and not line.startswith("#"):
            name, key = words if len(words := line.split()) == 2 else ("", line)
            keys[key] = name
    return keys


def _keys(name: str, given: SecretStr | None, file: Path | None) -> set[str]:
    if file and given:
        raise ValueError(f"Set SEPARATRIX_{name} or SEPARATRIX_{name}_FILE, not both.")
    try:
        return {given.get_secret_value()} if given else set(keys_in(file) if file else ())
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise ValueError(f"SEPARATRIX_{name}_FILE cannot be read: {cause}.") from None


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
