"""Settings, from `TRIAGE_*` variables first and then from `config.toml` in the home folder."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from triage.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRIAGE_", env_ignore_empty=True, extra="forbid")

    offline: bool = False
    jobs: PositiveInt = Field(default_factory=lambda: len(os.sched_getaffinity(0)))
    run_timeout: PositiveFloat = 300
    snippet_timeout: PositiveFloat = 30
    minimize_timeout: PositiveFloat = 300
    memory_limit_mb: PositiveInt = 4096
    sandbox: Literal["on", "off"] = "on"
    torch_requirement: str | None = None
    torch_source: str | None = None
    # Hosts, beside a source's own, from which files named in posts may be fetched.
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    # By host: the Cookie header for a Discuz! forum, and "key" or "user:key" for a Discourse one.
    forum_cookies: dict[str, SecretStr] = {}
    discourse_keys: dict[str, SecretStr] = {}
    github_token: SecretStr | None = None
    github_api: str = "https://api.github.com"
    fetch_timeout: PositiveFloat = 30
    # Of the status page: who may log in, each as "name:password", and the host names under which it answers.
    web_logins: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    web_hosts: Annotated[tuple[str, ...], NoDecode] = ()

    @field_validator("allowed_hosts", "web_logins", "web_hosts", mode="before")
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
        raise InputError(f"Bad setting in a TRIAGE_* variable or in {path}: {faults}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
