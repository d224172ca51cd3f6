"""The short form of bench/soak.py: one kill each at a sweep, a compaction, a Dream and an index build."""

import sys
from pathlib import Path

import pytest

from standins.discord import FakeDiscord
from standins.model import ModelServer


@pytest.mark.skipif(sys.platform != "linux", reason="The soak uses Linux's process limits")
async def test_kills_amid_traffic_lose_nothing_and_repeat_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    from soak import Soak, faults

    async with FakeDiscord() as discord, ModelServer() as model:
        soak = Soak(tmp_path, discord, model, seed=1, servers=1, past=1500)
        await soak.run(kills=4, mishaps={"none": 0, "gateway drop": 0.5})

    assert faults(soak.evidence) == {} and soak.exit_code == 0
    assert soak.evidence.answers() and soak.evidence.crowd.erased
