import json
import socket

import pytest
from discord.http import Route

from standins.discord import FakeDiscord
from standins.model import ModelServer


@pytest.fixture
async def discord(monkeypatch):
    monkeypatch.setattr(Route, "BASE", Route.BASE)
    async with FakeDiscord() as discord:
        yield discord


@pytest.fixture
async def model():
    async with ModelServer() as model:
        yield model


@pytest.fixture
def nowhere():
    """A port that is held for the test, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def home(tmp_path, discord):
    """It holds nothing but the address of the stand-in Discord."""
    (home := tmp_path / "home").mkdir()
    (home / "config.json").write_text(json.dumps({"discord": {"apiBaseURL": discord.api_url}}))
    return home
