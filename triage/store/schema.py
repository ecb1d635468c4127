"""Every table of the store. A table that one module alone uses is defined in that module."""

import importlib
import pkgutil

import sqlalchemy as sa

from triage import store
from triage.store.tables import metadata


def whole_schema() -> sa.MetaData:
    for module in pkgutil.iter_modules(store.__path__):
        importlib.import_module(f"{store.__name__}.{module.name}")
    return metadata
