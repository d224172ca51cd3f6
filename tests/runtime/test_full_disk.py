"""A disk that stops taking writes costs nothing once it takes them again."""

import asyncio
import os
import signal
from contextlib import contextmanager

import pytest
from structlog.testing import capture_logs

from standins.clock import until
from standins.model import Say
from standins.party import JUN, MINA

resource = pytest.importorskip("resource")


@contextmanager
def no_room():
    """The kernel itself refuses every byte, to SQLite as much as to Python."""
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


async def test_it_says_so_once_and_catches_up_afterwards(party):
    await party.start()
    await party.ask()
    before = party.logged()

    with capture_logs() as logs:
        with no_room():
            missed = [await party.say(JUN, "lunch?"), await party.say(MINA, "@하루 are you there?")]
            assert party.logged() == before and not party.bot.services.disk.works
        later = await party.say(JUN, "anyone?")
        await until(lambda: party.clock.skip(1) or len(party.posts()) == 2)
        await party.settle()

    stored = [line["messageId"] for line in party.logged()]
    assert [stored.count(message.id) for message in (*missed, later)] == [1, 1, 1]
    assert [log["cause"] for log in logs if "Cannot write" in log["event"]].count("File too large") == 1
    assert party.bot.services.disk.works


async def test_an_answer_under_way_waits_for_the_disk_and_goes_out_once(party):
    await party.start()
    party.model.script("reply", Say("here I am", hold=(ready := asyncio.Event())), "here I am")
    party.post(MINA, "@하루 are you there?")
    await until(lambda: party.model.requests)

    with capture_logs(), no_room():
        ready.set()
        await until(lambda: not party.bot.services.disk.works)
    await party.settle(skipping=1)
    await party.start()

    assert party.said() == ["here I am"] and len(party.logged()) == 2


@pytest.mark.skipif(os.access("/proc/version", os.W_OK), reason="Root writes anyway")
async def test_a_home_that_turns_read_only_is_named_and_caught_up_on(party):
    await party.start()
    await party.ask()
    party.server.close()  # As when it has dozed off: SQLite will open its files for reading only.
    modes = {path: path.stat().st_mode for path in (party.home.root, *party.home.root.rglob("*"))}

    with capture_logs() as logs:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        await party.say(MINA, "@하루 are you there?")
        assert not party.bot.services.disk.works
        for path, mode in modes.items():
            path.chmod(mode)
        await until(lambda: party.clock.skip(1) or len(party.posts()) == 2)
        await party.settle()

    [cause] = [log["cause"] for log in logs if "Cannot write" in log["event"]]
    assert "readonly" in cause or "Permission denied" in cause
    assert party.bot.services.disk.works and len(party.logged()) == 4
