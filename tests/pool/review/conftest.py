"""For each file of browser tests: a browser, and a pool with its dashboard."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel
from tests.support.tickets import desk

SETTINGS = """
agents = 5
meta = {evaluate = false, every = 0}
lifecycle = {every = 0}
"""
LOGGED_ERROR = r'(?m)^(?:Traceback|.*"level": "(?:error|critical)"|.*"stack": ).*'


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def server():
    with ScriptedModel(desk, name=None) as running:
        yield running


@pytest.fixture(scope="module")
def pool(browser, server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    with LocalPool(folder, server, SETTINGS, dashboard=True) as running:
        running.start("dashboard")
        yield running
        assert re.findall(LOGGED_ERROR, running.log("dashboard")) == []


@pytest.fixture(scope="module")
def link(pool):
    return pool.place.json("dashboard")["link"]
