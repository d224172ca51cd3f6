"""What happened while the bot was away."""

import asyncio

from become_human.core.events import Posted
from become_human.runtime import tasks
from become_human.runtime.catch_up import MOST_CHANNELS, catch_up
from standins.clock import until
from standins.model import Say
from standins.party import GAMES, GUILD, HARU, JUN, MINA


async def test_a_call_made_during_an_outage_is_answered_once_with_its_context(party):
    await party.start()
    await party.ask()
    await party.stop()
    call = party.post(MINA, "@하루 are you there?")
    for number in range(10):
        party.post(JUN, f"line {number}")

    await party.start()
    party.bot.hear(Posted(call))  # The gateway replays it too.
    await party.start()

    assert len(party.posts()) == 2
    assert party.chat.posts[-1].reply_to == call.id
    assert "line 9" in party.model.asked("reply")[-1].prompt
    assert [line["messageId"] for line in party.logged()].count(call.id) == 1


async def test_a_first_call_in_a_channel_that_had_been_silent_is_found_too(party):
    await party.start()
    await party.ask()
    await party.stop()
    party.post(MINA, "@하루 hello?", where=GAMES)

    await party.start()

    assert party.said(GAMES) == ["ok"]


async def test_a_call_from_hours_ago_is_only_context(party):
    await party.start()
    await party.ask()
    await party.stop()
    party.post(MINA, "@하루 are you there?")
    party.clock.skip(3 * 3600)

    await party.start()

    assert len(party.posts()) == 1
    assert "are you there?" in (await party.ask()).prompt


async def test_a_call_whose_answer_was_interrupted_is_answered_after_the_restart(party):
    await party.start()
    party.model.script("reply", Say("never finished", hold=asyncio.Event()), "here now")
    party.post(MINA, "@하루 hi")
    await until(lambda: party.model.requests)

    await party.start()

    assert party.said() == ["here now"]


async def test_an_answer_that_went_out_just_before_a_crash_is_not_repeated(party):
    await party.start({"conversation.notEngaged.directTriggerDebounceMs": [60_000, 60_000]})
    call = party.post(MINA, "@하루 hi")
    party.server.records.state.calls.sending([call.id])
    await party.stop()
    party.post(HARU, "hello!")

    await party.start()

    assert party.said() == ["hello!"]


async def test_a_lost_session_is_caught_up_even_if_a_live_message_comes_first(party):
    await party.start()
    await party.ask()
    bot, party.bot = party.bot, None
    party.post(MINA, "@하루 still there?")

    party.bot = bot
    bot.arrive(GUILD)
    await party.say(JUN, "back online")

    assert len(party.posts()) == 2


async def test_edits_and_deletions_made_during_an_outage_are_noticed(party):
    await party.start()
    secret = await party.say(MINA, "my code is plum-4471")
    typo = await party.say(JUN, "see you at sx")
    await party.stop()
    party.delete(secret)
    party.edit(typo, "see you at six")

    await party.start()

    prompt = (await party.ask()).prompt
    assert "see you at six" in prompt and "plum-4471" not in prompt


async def crash_while_answering(party, *, whole):
    """Leaves a second call waiting behind the one whose answer was on its way."""
    await party.start({"conversation.notEngaged.directTriggerDebounceMs": [60_000, 60_000]})
    call = party.post(MINA, "@하루 hi")
    party.server.records.state.calls.sending([call.id], whole=whole)
    party.post(JUN, "@하루 me too")
    party.post(JUN, "anyone?")
    await party.stop()
    party.post(HARU, "Well, it")
    await party.start({"conversation.notEngaged.directTriggerDebounceMs": [0, 0]})


async def test_half_an_answer_that_a_crash_left_is_taken_back_and_given_whole(party):
    await crash_while_answering(party, whole=False)

    assert set(party.said()) == {"ok"}
    assert "Well, it" not in str(party.logged())


async def test_a_call_that_waited_behind_the_last_answer_before_a_crash_gets_its_own(party):
    await crash_while_answering(party, whole=True)

    assert party.said() == ["Well, it", "ok"]
    assert "Well, it" in party.model.asked("reply")[0].prompt


async def test_a_crash_amid_catching_up_leaves_no_hole(party):
    await party.start()
    await party.say(JUN, "morning")
    await party.stop()
    call = party.post(MINA, "@하루 are you there?")
    await party.start({"discord.allowedChannelIds": [GAMES]})  # So that it is not caught up.
    party.server.keep(Posted(party.post(JUN, "heard live, and then the crash")))

    await party.start({"discord.allowedChannelIds": []})

    assert party.said() == ["ok"] and call.id in [line["messageId"] for line in party.logged()]


async def test_catching_up_leaves_an_answer_alone_that_is_growing(party):
    await party.start()
    await party.ask()
    party.model.script("reply", Say(chunks=["Well, it ", "depends."], hold=(rest := asyncio.Event())))
    party.post(MINA, "@하루 hi")
    await until(lambda: party.clock.skip(0.5) or len(party.posts()) == 2)
    growing = party.posts()[1]

    await catch_up(party.bot.seat(GUILD).ears, party.server.records.archive.channels())
    rest.set()
    await party.settle()

    assert party.server.records.archive.message(growing.id).text == party.said()[1] == "Well, it depends."


async def test_an_answer_taken_back_at_a_stop_is_given_again_even_in_the_same_words(party):
    await party.start()
    await party.ask()
    party.model.script("reply", Say(chunks=["Yes.", " Or no."], hold=asyncio.Event()), "Yes.")
    party.post(MINA, "@하루 hi")
    await until(lambda: party.clock.skip(0.5) or len(party.posts()) == 2)
    await party.stop()
    party.clock.skip(5)

    await party.start()

    assert party.said() == ["ok", "Yes."]


async def test_a_deleted_call_does_not_take_a_later_answer_for_its_own_half(party):
    await party.start({"conversation.notEngaged.directTriggerDebounceMs": [60_000, 60_000]})
    call = party.post(MINA, "@하루 hi")
    party.server.records.state.calls.sending([call.id], whole=False)
    party.post(JUN, "morning")
    await party.stop()
    party.delete(call)
    await party.start()
    await party.stop()
    party.post(HARU, "a whole answer, not yet logged")

    await party.start()

    assert party.said() == ["a whole answer, not yet logged"]


async def test_a_stop_does_not_wait_for_a_discord_that_hangs(party, monkeypatch):
    monkeypatch.setattr(tasks, "TIDYING_SECONDS", 0.01)
    await party.start()
    await party.ask()
    party.model.script("reply", Say(chunks=["Well, it ", "depends."], hold=asyncio.Event()), "Yes.")
    party.post(MINA, "@하루 hi")
    await until(lambda: party.clock.skip(0.5) or len(party.posts()) == 2)

    with monkeypatch.context() as patch:
        patch.setattr(party.chat, "delete", lambda *_: asyncio.Event().wait())
        stopping = asyncio.create_task(party.stop())
        await until(stopping.done, 10)
    await party.start()

    assert party.said() == ["ok", "Yes."]


async def test_a_call_is_found_however_many_channels_were_busier(party):
    await party.start()
    await party.say(MINA, "morning")
    for number in range(MOST_CHANNELS):
        party.post(JUN, "a new topic", where=party.open_thread(f"topic {number}"))
    await party.settle()
    await party.stop()
    party.post(MINA, "@하루 are you there?")

    await party.start()

    assert party.said() == ["ok"]
