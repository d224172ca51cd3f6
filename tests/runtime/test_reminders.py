import asyncio
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from become_human.core.guild import Member
from become_human.core.ports import MESSAGE_LIMIT, ChatError
from become_human.runtime.reminding import MOST_PER_MEMBER
from become_human.store.reminders import Agenda
from become_human.store.state import State
from standins.clock import until
from standins.party import GAMES, GENERAL, GUILD, JUN, MINA, MODS, OTHER_GUILD

HOUR, DAY = 3600, 86_400


def local(party, seconds, zone="Asia/Seoul"):
    return datetime.fromtimestamp(party.clock.now() + seconds, ZoneInfo(zone))


async def remind(party, text="약 먹기", *, within=HOUR, **asking):
    at = f"{local(party, within):%Y-%m-%dT%H:%M:%S}"
    return await party.use("reminder_set", {"text": text, "at": at}, **asking)


async def remind_daily(party):
    party.chat.members[GUILD, MINA.id] = Member(MINA.id, MINA.name)
    await party.use("reminder_set", {"text": "stretch", "cron": f"{local(party, HOUR):%M %H} * * *"})


def agenda(party):
    return party.bot.seat(GUILD).reminding.agenda


def rung(party, where=GENERAL):
    return [text for text in party.said(where) if text.startswith("⏰")]


def timers():
    return sum(task.get_coro().__qualname__.startswith("Reminding.") for task in asyncio.all_tasks())


async def wait(party, seconds):
    """Lets time pass, and whatever falls due be tried."""
    party.clock.skip(seconds)
    await until(lambda: not (first := agenda(party).first()) or first[0] > party.clock.now())
    await party.settle()


async def test_a_reminder_pings_only_who_asked_where_they_asked_and_needs_no_model(party):
    await party.start()
    result = await remind(party, f"<think>hm</think>call <@{JUN.id}>\n@everyone", where=GAMES)
    assert f"{local(party, HOUR):%A %Y-%m-%d}" in result
    requests = len(party.model.asked("reply"))

    await wait(party, HOUR - 60)
    assert rung(party, GAMES) == []
    await wait(party, 60)

    [text] = rung(party, GAMES)
    assert text.endswith(f"> call <@{JUN.id}> @everyone")
    assert party.chat.posts[-1].pings == (MINA.id,)
    assert len(party.model.asked("reply")) == requests
    assert agenda(party).of_member(MINA.id) == []


async def test_times_are_read_in_the_configured_zone(party):
    await party.start({"runtime.timezone": "Europe/Paris"})
    due = local(party, HOUR * 5, "Europe/Paris").replace(microsecond=0, fold=0)
    await party.use("reminder_set", {"text": "tea", "at": f"{due:%Y-%m-%dT%H:%M:%S}"})
    assert [each.due for each in agenda(party).of_member(MINA.id)] == [due.timestamp()]


async def test_the_switch_withholds_the_tools_and_keeps_promises_already_made(party):
    await party.start()
    await remind(party)
    await party.start({"tools.reminders": False})
    assert "no tool" in await remind(party, "another")
    await wait(party, HOUR)
    assert len(rung(party)) == 1


async def test_a_sooner_reminder_is_not_held_up_and_asking_twice_makes_one(party):
    await party.start()
    await remind(party, "later", within=DAY)
    sooner = {"text": "sooner", "at": local(party, HOUR).isoformat()}
    assert await party.use("reminder_set", sooner) == await party.use("reminder_set", sooner)
    await wait(party, HOUR)
    assert [text.split()[-1] for text in rung(party)] == ["sooner"]


async def test_after_downtime_each_comes_once_and_says_that_it_is_late(party):
    await party.start()
    await remind(party)
    await remind_daily(party)
    await party.stop()
    party.clock.skip(5 * DAY)

    for _ in range(2):
        await party.start()
        await wait(party, 0)
    assert ["late" in text for text in rung(party)] == [True, True]

    await wait(party, HOUR)
    assert [text.endswith("stretch") for text in rung(party)[2:]] == [True]


@pytest.mark.parametrize(("reached_discord", "chatter"), [(False, 0), (True, 0), (True, 150)])
async def test_dying_in_the_middle_of_a_send_neither_loses_nor_repeats_it(party, reached_discord, chatter):
    await party.start()
    await remind(party)
    send, sending = party.chat.send, asyncio.Event()

    async def hang(channel_id, post):
        party.chat.listener = None
        if reached_discord:
            await send(channel_id, post)
        sending.set()
        await asyncio.Event().wait()

    party.chat.send = hang
    party.clock.skip(HOUR)
    await until(sending.is_set)
    await party.stop()
    party.chat.send = send
    for _ in range(chatter):
        party.post(JUN, "chatter")
    party.clock.skip(DAY)  # Discord has long forgotten the nonce.

    await party.start()
    await wait(party, 0)
    assert len(rung(party)) == 1
    assert agenda(party).first() is None


async def test_a_passing_failure_is_tried_again(party):
    await party.start()
    await remind(party)
    party.chat.fail("send", ChatError("Discord could not be reached"), times=2)
    for seconds, delivered in ((HOUR, 0), (16, 0), (31, 1)):
        await wait(party, seconds)
        assert len(rung(party)) == delivered


async def test_a_failing_disk_delays_a_reminder_and_does_not_lose_it(party, monkeypatch):
    await party.start()
    await remind(party)
    failures = []

    def full(_):
        failures.append(party.clock.now())
        raise OSError("disk full")

    with monkeypatch.context() as patch:
        patch.setattr(agenda(party), "begin_try", full)
        party.clock.skip(HOUR)
        await until(lambda: failures)
    await wait(party, 61)
    assert (len(failures), len(rung(party))) == (1, 1)


async def test_a_forbidden_channel_is_tried_hourly_and_then_given_up(party):
    await party.start()
    await remind(party)
    party.chat.denied[GENERAL] = "send_messages"
    party.chat.requests.clear()

    for seconds in (HOUR, 600, 600, 600):
        await wait(party, seconds)
    assert party.chat.requests.count("send") == 1
    for _ in range(80):
        await wait(party, HOUR)
    assert agenda(party).first() is None


async def test_a_channel_that_the_owner_has_since_ruled_out_gets_no_reminder(party):
    await party.start()
    await remind(party)
    await party.start({"discord.allowedChannelIds": [GAMES]})
    await wait(party, HOUR)
    assert rung(party) == []


@pytest.mark.parametrize("gone", ["channel", "member"])
async def test_a_recurring_reminder_ends_with_its_channel_or_its_member(party, gone):
    await party.start()
    await remind_daily(party)
    if gone == "channel":
        party.chat.guilds[GUILD] = replace(party.chat.guilds[GUILD], channels={})
    else:
        party.chat.members.clear()
    await wait(party, HOUR)
    assert (rung(party), agenda(party).first()) == ([], None)


async def test_limits_are_told_and_the_fullest_list_is_one_message(party):
    await party.start()
    assert "has passed" in await remind(party, within=-HOUR)
    assert "1 to 300" in await remind(party, "가" * 301)
    assert "either" in await party.use("reminder_set", {"text": "when?"})
    asked = replace(party.post(MINA, "many"), channel_id="1" * 19)
    for _ in range(MOST_PER_MEMBER):
        agenda(party).add(asked, "가" * 300, int(party.clock.now()) + DAY, "0 8 * * *")

    assert "the limit" in await remind(party)
    assert "Set." in await remind(party, author=JUN)
    assert len((await party.command(MINA, "reminders")).text) < MESSAGE_LIMIT - 200


async def test_chat_lists_and_cancels_only_ones_own_that_may_be_repeated_here(party):
    await party.start()
    await remind(party, "ban plum", where=MODS)
    await remind(party, "jun's", author=JUN)
    await remind(party, "water")

    assert [line.split()[-1] for line in (await party.use("reminder_list")).splitlines()] == ["water"]
    assert "ban plum" in await party.use("reminder_list", where=MODS)
    results = [await party.use("reminder_list", {"cancelId": number}) for number in (1, 2, 3)]
    assert ["Cancelled" in result for result in results] == [False, False, True]

    await wait(party, HOUR)
    assert [text.split()[-1] for text in rung(party)] == ["jun's"]


async def test_the_command_lists_ones_own_and_only_the_owner_can_cancel(party):
    await party.start()
    await remind(party, where=MODS)
    assert (await party.command(JUN, "reminders")).text == "You have no reminders."
    listing = await party.command(MINA, "reminders", language="ko")
    [button] = listing.buttons
    assert ("약 먹기" in listing.text, button.label) == (True, "1번 취소")
    await party.start()

    assert "not yours" in (await party.click(JUN, button, admin=True)).text
    assert (await party.click(MINA, button)).text == "Cancelled.\nYou have no reminders."
    await remind(party, "a newer one")
    assert len((await party.click(MINA, button)).buttons) == 1


async def test_without_reminders_there_is_no_timer_and_no_file(party, tmp_path):
    await party.start()
    assert not (party.home.guild(OTHER_GUILD) / "state.sqlite3").exists()
    assert timers() == 0
    for text in ("one", "two"):
        await remind(party, text)
    assert timers() == 1
    await wait(party, HOUR)
    assert timers() == 0

    Agenda(State(tmp_path / "quiet").database).drop_member(MINA.id)
    assert not (tmp_path / "quiet").exists()


async def test_reminders_are_dropped_by_member_or_by_the_message_that_asked(party):
    await party.start()
    for text, author in (("first", MINA), ("second", MINA), ("third", JUN)):
        await remind(party, text, author=author)
    first_request = party.chat.messages[GENERAL][0]

    agenda(party).drop_asked_in([first_request.id])
    agenda(party).drop_member(JUN.id)

    await wait(party, HOUR)
    assert [text.split()[-1] for text in rung(party)] == ["second"]
