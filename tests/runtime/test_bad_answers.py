"""What a model gets wrong never reaches the channel, and a caller is never left waiting."""

import asyncio
from unittest import mock

import pytest
from structlog.testing import capture_logs

from become_human.runtime.voice import CANNOT_ANSWER, STILL_CANNOT
from standins.clock import until
from standins.model import Say
from standins.party import JUN, MINA


async def test_an_outage_earns_each_caller_one_notice_in_the_servers_language(party):
    await party.start({"runtime.defaultLocale": "ko-KR"})
    party.model.script("reply", Say(status=429, body="Rate limit reached for org-77"))

    for author in [MINA] * 3 + [JUN]:
        party.post(author, "@하루 hello?")
        await party.settle(skipping=0.1)

    assert party.chat.ever_shown == [CANNOT_ANSWER.ko] * 2
    assert [emoji for _, emoji in party.chat.reactions] == [STILL_CANNOT] * 2


async def test_half_an_answer_is_replaced_by_the_notice(party):
    await party.start()
    await party.ask()
    go_on = asyncio.Event()
    party.model.script("reply", Say("First you open the ", cut=True, hold=go_on), Say(status=402))

    party.post(MINA, "@하루 how?")
    await until(lambda: len(party.said()) == 2)
    go_on.set()
    await party.settle(skipping=0.1)

    assert party.said() == ["ok", CANNOT_ANSWER.en]


async def test_a_thought_that_was_never_opened_is_never_shown(party):
    await party.start()
    party.model.script("reply", Say(chunks=["She wants a greeting. ", "Keep it short.</th", "ink>", "hi"]))

    await party.ask()

    assert party.chat.ever_shown == ["hi"]


@pytest.mark.parametrize(
    "unusable", ['<tool_call>{"name": "search", "arguments": {}}</tool_call>', "[[silent]]"]
)
async def test_an_unusable_answer_to_a_call_is_asked_for_again(party, unusable):
    await party.start()
    party.model.script("reply", unusable, "It is on Friday.")

    asked = await party.ask("when is it?")

    assert party.chat.ever_shown == ["It is on Friday."]
    assert [message["role"] for message in asked.body["messages"]] == ["system", "user", "assistant", "user"]


async def test_an_answer_that_sounds_like_an_error_is_posted(party):
    await party.start()
    party.model.script("reply", "HTTP 402 means payment required")

    await party.ask("what is 402?")

    assert party.said() == ["HTTP 402 means payment required"]


@pytest.mark.parametrize("switch", ["streaming.enabled", "discord.enableMessageEditStreaming"])
async def test_without_streaming_nothing_shows_until_the_answer_is_whole(party, switch):
    await party.start({switch: False})
    await party.ask()
    go_on = asyncio.Event()
    party.model.script("reply", Say(chunks=["The first half, ", "and the second."], hold=go_on))

    party.post(MINA, "@하루 explain")
    await until(lambda: len(party.model.asked("reply")) == 2)
    await until(lambda: party.clock.skip(1) or len(party.chat.typing) > 3)
    go_on.set()
    await party.settle()

    assert party.chat.ever_shown == ["ok", "The first half, and the second."]


async def test_an_unforeseen_fault_earns_the_notice_too(party, monkeypatch):
    await party.start()
    monkeypatch.setattr(party.server.services.models, "ask", mock.AsyncMock(side_effect=KeyError("choices")))

    with capture_logs():
        call = await party.say(MINA, "@하루 hi")

    assert party.said() == [CANNOT_ANSWER.en]
    assert party.outcome(call).detail == "KeyError"


async def test_half_an_emoji_in_the_chat_costs_nobody_an_answer(party):
    await party.start()
    await party.say(JUN, "so good \ud83d")

    assert "so good ?" in (await party.ask()).prompt
