"""Tests that need a program which not every machine has."""

import os

import pytest


def lacking(what):
    """CI installs everything, so a skip there would only hide a test that no longer runs."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)
