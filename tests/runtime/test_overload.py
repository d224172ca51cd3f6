"""With too much to do, it stores every message, answers every call, and sheds the looks."""

import asyncio

from become_human.core.outcomes import Cause
from become_human.runtime import load
from become_human.store import sqlite
from standins.clock import until
from standins.model import Say
from standins.party import ALEX, GAMES, GENERAL, GUILD, HARU, JUN, MINA, verdict


async def test_while_it_is_behind_a_call_is_answered_and_a_follow_up_only_stored(party, monkeypatch):
    monkeypatch.setattr(load, "_RECOVERY_SECONDS", 600)
    await party.start()
    await party.ask()

    party.bot.fall_behind()
    shed = await party.say(JUN, "and what about Friday?")
    asked = await party.ask("well?", author=ALEX)

    assert party.outcome(shed).cause is Cause.OVERLOADED and not party.model.asked("decide")
    assert "what about Friday" in asked.prompt

    party.clock.skip(601)
    await party.say(JUN, "and Saturday?")
    assert party.model.asked("decide")


async def test_an_overload_that_lasts_does_not_put_off_indexing_for_ever(party, monkeypatch):
    monkeypatch.setattr(load, "_RECOVERY_SECONDS", 10**9)
    await party.start()
    party.bot.fall_behind()

    party.post(MINA, "chess tonight")
    assert party.server.records.dirty

    await until(lambda: party.clock.skip(1) or not party.server.records.dirty)
    assert party.bot.services.load.is_behind


async def test_looks_do_not_pile_up_behind_a_slow_model(party, monkeypatch):
    monkeypatch.setattr(load, "MOST_LOOKS", 1)
    await party.start()
    for where in (GENERAL, GAMES):
        await party.ask(where=where)
    party.model.script("decide", Say(verdict("silent"), hold=(slow := asyncio.Event())))

    party.post(MINA, "and Friday?")
    await until(lambda: party.model.asked("decide"))
    second = party.post(MINA, "and Saturday?", where=GAMES)
    await until(lambda: party.server.records.state.outcomes.of(second.id))
    party.post(JUN, f"@{HARU.name} hello?", where=GAMES)
    await until(lambda: len(party.posts(GAMES)) == 2)
    slow.set()

    assert party.outcome(second).cause is Cause.OVERLOADED


async def test_looks_take_turns_and_a_call_does_not_wait_for_them(party, monkeypatch):
    monkeypatch.setattr(load, "SECONDS_BETWEEN_LOOKS", 60)
    await party.start()
    for where in (GENERAL, GAMES):
        await party.ask(where=where)
    await party.say(MINA, "and Friday?")

    party.post(MINA, "and Saturday?", where=GAMES)
    await until(lambda: any(30 < due - party.clock.now() <= 60 for due in party.clock.deadlines))
    party.post(JUN, f"@{HARU.name} hello?")
    await until(lambda: len(party.posts(GENERAL)) == 2)
    assert len(party.model.asked("decide")) == 1

    party.clock.skip(60)
    await until(lambda: len(party.model.asked("decide")) == 2)


async def test_a_follow_up_waits_for_a_call_elsewhere_and_is_not_lost(party, monkeypatch):
    await party.start()
    await party.ask(where=GAMES)
    monkeypatch.setattr(load, "HEAD_START_SECONDS", 60)
    party.post(JUN, f"@{HARU.name} hello?")
    await until(lambda: party.posts(GENERAL))

    follow_up = party.post(MINA, "and Friday?", where=GAMES)
    assert party.server.records.archive.message(follow_up.id)
    assert party.bot.seat(GUILD).ears.rooms[GAMES].state.idle

    party.clock.skip(60)
    await until(lambda: party.model.asked("decide"))
    assert "and Friday?" in party.model.asked("decide")[0].prompt


async def test_a_line_that_was_put_off_is_heard_before_the_next_call_in_its_channel(party, monkeypatch):
    await party.start()
    monkeypatch.setattr(load, "HEAD_START_SECONDS", 60)
    party.post(JUN, f"@{HARU.name} hello?")
    await until(lambda: party.posts(GENERAL))

    line = party.post(MINA, "chess tonight", where=GAMES)
    call = party.post(MINA, f"@{HARU.name} are you in?", where=GAMES)

    assert party.bot.seat(GUILD).ears.rooms[GAMES].state.heard == (line.id, call.id)
    await until(lambda: party.posts(GAMES))


async def test_a_line_that_was_put_off_counts_from_when_it_came(party, monkeypatch):
    await party.start({"conversation.engaged.disengageAfterIdleMs": 100_000})
    await party.ask(where=GAMES)
    party.clock.skip(70)
    monkeypatch.setattr(load, "HEAD_START_SECONDS", 60)
    party.post(JUN, f"@{HARU.name} hello?")
    await until(lambda: party.posts(GENERAL))

    in_time = party.post(ALEX, "ok and the other one too", where=GAMES)
    party.clock.skip(60)
    await party.settle()

    assert in_time.text in party.model.asked("decide")[0].prompt


async def test_a_flood_is_not_saved_up_for_the_end_of_a_head_start(party, monkeypatch):
    await party.start()
    monkeypatch.setattr(load, "HEAD_START_SECONDS", 60)
    party.post(JUN, f"@{HARU.name} hello?")
    await until(lambda: party.posts(GENERAL))

    lines = [party.post(MINA, f"move {number}", where=GAMES) for number in range(7)]

    assert party.bot.seat(GUILD).ears.rooms[GAMES].state.heard == tuple(line.id for line in lines[:5])


async def test_a_quiet_channel_is_let_go_though_its_server_never_rests(party):
    await party.start()
    await party.say(MINA, "anyone for chess?", where=GAMES)
    rooms = party.bot.seat(GUILD).ears.rooms

    def chatter():
        party.clock.skip(600)
        party.post(JUN, "and another thing")
        return set(rooms) == {GENERAL}

    assert GAMES in rooms and await until(chatter, 10)


async def test_a_quiet_server_holds_nothing_and_still_answers(party):
    await party.start()
    await party.ask("my bike is green")

    await until(lambda: party.clock.skip(600) or not party.bot.awake)

    assert not [path for path in sqlite._idle if party.home.guild(GUILD) in path.parents]
    assert "my bike is green" in (await party.ask()).prompt
