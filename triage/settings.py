"""Settings, from `TRIAGE_*` variables first and then from `config.toml` in the home folder."""

import os
import re
import socket
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from triage.errors import InputError
from triage.messages import Message

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)|off", value.strip().lower()):
        return float(found[1]) * _SECONDS_IN[found[2]] if found[1] else 0
    raise ValueError(Message("settings.bad-duration"))


# In seconds. Zero stands for "off".
Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRIAGE_", env_ignore_empty=True, extra="forbid")

    offline: bool = False
    jobs: PositiveInt = Field(default_factory=lambda: len(os.sched_getaffinity(0)))
    run_timeout: PositiveFloat = 300
    snippet_timeout: PositiveFloat = 30
    minimize_timeout: PositiveFloat = 300
    # For one report, all the search for a model that fails as its log did.
    search_timeout: PositiveFloat = 30
    memory_limit_mb: PositiveInt = 4096
    sandbox: Literal["on", "off"] = "on"
    torch_requirement: str | None = None
    torch_source: str | None = None
    # Published models, each in a folder under its name on the hub, and how large a library's model may be.
    weights_folder: Path | None = None
    model_limit_mb: PositiveInt = 600
    # Hosts, beside a source's own, from which files named in posts may be fetched.
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    # By host: the Cookie header for a Discuz! forum, and "key" or "user:key" for a Discourse one.
    forum_cookies: dict[str, SecretStr] = {}
    discourse_keys: dict[str, SecretStr] = {}
    github_token: SecretStr | None = None
    github_api: str = "https://api.github.com"
    fetch_timeout: PositiveFloat = 30
    # The second reader: an OpenAI-compatible endpoint, and how often it may write a model for one report.
    reader_url: HttpUrl | None = None
    reader_model: str = "default"
    reader_key: SecretStr | None = None
    reader_timeout: Annotated[Duration, Field(gt=0)] = 60
    reader_tries: Annotated[int, Field(ge=0, le=10)] = 3
    # Earlier answers: the vendor's documents, the hub's name or the folder of the model, and what anyone may read.
    documents_folder: Path | None = None
    embedding_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    public_sites: Annotated[tuple[str, ...], NoDecode] = (
        "https://github.com/airockchip/rknn-toolkit2/",
        "https://github.com/airockchip/rknn-toolkit/",
        "https://github.com/airockchip/rknn_model_zoo/",
        "https://github.com/rockchip-linux/rknn-toolkit2/",
        "https://github.com/rockchip-linux/rknn-toolkit/",
        "https://github.com/rockchip-linux/rknpu2/",
    )
    # Of the status page: who may log in, each as "name:password", and the host names under which it answers.
    web_logins: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    web_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    # The rest are the worker's, and docs/worker.md describes each.
    worker_name: str = Field(default_factory=socket.gethostname)
    worker_boards: Annotated[tuple[str, ...], NoDecode] = ()
    worker_timeout: Annotated[Duration, Field(ge=1)] = 30
    worker_poll: Annotated[Duration, Field(gt=0, le=60)] = 0.25
    batch_size: Annotated[int, Field(ge=1, le=125)] = 100
    retry_after: Annotated[Duration, Field(gt=0)] = 300
    keep_warm: Duration = 3600
    watch_every: Duration = 600
    watch_delay: Duration = 1
    driver_every: Duration = 3600
    release_every: Duration = 6 * 3600
    hunt_budget: Duration = 1800
    retention: Duration = 0
    release_sources: Annotated[tuple[Literal["index", "github", "drop", "none"], ...], NoDecode] = (
        "index",
        "github",
        "drop",
    )
    release_repositories: dict[Literal["rknn-toolkit", "rknn-toolkit2"], str] = {
        "rknn-toolkit": "rockchip-linux/rknn-toolkit",
        "rknn-toolkit2": "airockchip/rknn-toolkit2",
    }
    drop_folder: Path | None = None
    notify_urls: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    log_format: Literal["auto", "json", "text"] = "auto"

    @field_validator("notify_urls", mode="before")
    @classmethod
    def _split_between_addresses(cls, value: object) -> object:
        """An address may have commas of its own."""
        return re.findall(r"[^\s,]\S*?(?=,*(?:\s|$)|,\w+://)", value) if isinstance(value, str) else value

    @field_validator(
        "allowed_hosts", "public_sites", "web_logins", "web_hosts", "worker_boards", "release_sources", mode="before"
    )
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(home: Path) -> Settings:
    path = home / "config.toml"
    try:
        return Settings(**(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}))
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise InputError("settings.invalid", path=str(path), faults=faults) from None
    except (OSError, ValueError) as error:
        raise InputError("settings.unreadable", path=str(path), why=str(error)) from None
