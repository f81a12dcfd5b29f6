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
    api_key_file: Path | None = Field(None, description="File that holds the API key.")
    predict_key: SecretStr | None = Field(None, description="Key that may score and read cards.")
    predict_key_file: Path | None = Field(None, description="File that holds the predict key.")
    allow_anonymous: bool = Field(False, description="Listen beyond loopback with no key.")
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Comma-separated names of this server, besides localhost and IP addresses."
    )
    cache_bytes: int = Field(512 * MIB, gt=0, description="Models kept loaded, per worker.")
    max_running_fits: int = Field(2, gt=0, description="Fits running at once, per worker.")
    max_queued_fits: int = Field(32, ge=0, description="Fits waiting their turn, per worker.")
    max_fit_seconds: float = Field(3600, gt=0, description="Duration of one fit or report.")
    max_fit_bytes: int = Field(8192 * MIB, gt=0, description="Memory of one fit or report.")
    drain_seconds: int = Field(
        25, ge=0, description="Time given to open requests on shutdown, and then to jobs."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="Least severe level that is logged."
    )
    access_log: bool = Field(False, description="Also log successful scoring and reading.")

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

    @model_validator(mode="after")
    def _settle_keys(self) -> Self:
        self.api_key = _key("API_KEY", self.api_key, self.api_key_file)
        self.predict_key = _key("PREDICT_KEY", self.predict_key, self.predict_key_file)
        if self.api_key and self.api_key == self.predict_key:
            raise ValueError("The predict key equals the API key. Give it a value of its own.")
        if not (self.api_key or self.predict_key or self.allow_anonymous or _is_local(self.host)):
            raise ValueError(
                f"Anyone who can reach {self.host} could replace or delete models. Set "
                "SEPARATRIX_API_KEY, or SEPARATRIX_ALLOW_ANONYMOUS=true on a network you trust."
            )
        return self


def _key(name: str, given: SecretStr | None, file: Path | None) -> SecretStr | None:
    text = given.get_secret_value().strip() if given else ""
    if file:
        if text:
            raise ValueError(f"Set SEPARATRIX_{name} or SEPARATRIX_{name}_FILE, not both.")
        try:
            text = file.read_text(encoding="utf-8").strip()
        except OSError as error:
            raise ValueError(f"SEPARATRIX_{name}_FILE cannot be read: {error}.") from None
    return SecretStr(text) if text else None


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
