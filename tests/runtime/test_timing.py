"""`/quiet`, `/tune`, and what is said in the middle of an answer."""

import asyncio

from become_human.core.outcomes import Cause
from standins.clock import until
from standins.model import Say
from standins.party import ALEX, GAMES, JUN, MINA, MODS, verdict

EAGER = {
    "conversation.notEngaged.ambientEngagementEnabled": True,
    "conversation.notEngaged.ambientDecisionCooldownMs": 0,
    "conversation.notEngaged.ambientMinSilenceMs": 0,
}
QUESTION = "does anyone know how to undo a rebase?"


async def tune(party, **options):
    return await party.command(JUN, "tune", admin=True, **options)


async def half_answer(party, *then):
    party.model.script("reply", Say(chunks=["Tomorrow it will ", "rain."], hold=asyncio.Event()), *then)
    call = party.post(MINA, "@하루 rain tomorrow?")
    await until(lambda: party.clock.skip(0.1) or party.said())
    return call


async def test_modes_are_inherited_take_effect_at_once_and_outlast_a_restart(party):
    await party.start()
    thread = party.open_thread("plans")
    await party.ask(where=thread)

    assert "admins" in (await party.command(MINA, "tune", mode="off")).text
    await tune(party, mode="off", scope="server")
    await tune(party, mode="called-only", where=GAMES)
    ignored = await party.say(MINA, "@하루 hello?", where=thread)
    assert party.outcome(ignored).cause is Cause.MODE

    await party.start()
    await party.ask(where=GAMES)
    await party.say(MINA, "@하루 hello?")
    assert party.said() == []
    assert (await tune(party, where=GAMES)).text.splitlines()[-2:] == [
        "- Whole server: off",
        f"- <#{GAMES}>: called-only",
    ]

    assert "only in a thread" in (await tune(party, mode="normal", scope="parent")).text
    await tune(party, mode="normal", scope="parent", where=thread)
    await party.ask(where=thread)
    assert "**off**" in (await tune(party, mode="inherit", where=GAMES)).text


async def test_shadow_mode_leaves_no_trace_in_the_channel_and_a_draft_for_admins(party):
    await party.start(EAGER)
    party.model.script("decide", verdict("reply"))
    party.model.script("reply", "try git reflog", "plum-4471")
    [read] = (await tune(party, mode="shadow", scope="server")).buttons

    await party.say(MINA, QUESTION)
    await party.say(JUN, QUESTION, where=MODS)

    assert not {"send", "react", "show_typing"} & set(party.chat.requests)
    assert [asked.tool_names for asked in party.model.asked("reply")] == [[], []]
    in_public = (await party.click(JUN, read, admin=True)).text
    assert "> try git reflog" in in_public and "plum-4471" not in in_public
    assert "plum-4471" in (await party.click(JUN, read, admin=True, where=MODS)).text
    assert "reflog" not in (await party.click(MINA, read)).text
    assert "reflog" not in (await party.command(MINA, "why")).text
    assert "reflog" in (await party.command(JUN, "why", admin=True)).text


async def test_anyone_hushes_it_across_a_restart_and_anyone_lifts_that(party):
    await party.start(EAGER)
    assert "0 to 1440" in (await party.command(MINA, "quiet", minutes=-5)).text
    [lift] = (await party.command(MINA, "quiet", minutes=10)).buttons
    await party.start()

    held = await party.say(JUN, QUESTION)
    await party.ask()
    assert party.outcome(held).cause is Cause.HUSHED and not party.model.asked("decide")
    assert party.outcome(await party.say(JUN, QUESTION, where=GAMES)).cause is Cause.SILENT

    await party.click(ALEX, lift)
    assert party.outcome(await party.say(JUN, QUESTION)).cause is Cause.SILENT


async def test_telling_it_to_be_quiet_costs_no_request(party):
    await party.start(EAGER)

    order = await party.say(MINA, "하루야 조용히 해")
    await party.say(JUN, QUESTION)

    assert party.chat.reactions == [(order.id, "🤐")]
    assert party.model.requests == []


async def test_thumbs_down_on_its_own_posts_are_remembered(party):
    await party.start()
    await party.ask()
    party.react(JUN, party.posts()[0], "👎")
    party.react(JUN, await party.say(ALEX, "pineapple pizza"), "👎")

    await party.start()

    assert "Eagerness is 75%" in (await tune(party)).text


async def test_a_correction_replaces_the_half_written_answer(party):
    await party.start()
    await party.ask(where=GAMES)  # Answers stream once the model has shown that it closes no stray thought.
    await half_answer(party, "Friday is dry.")

    await party.say(MINA, "I mean Friday")

    assert party.said() == ["Friday is dry."]
    assert "I mean Friday" in party.model.asked("reply")[-1].prompt


async def test_stop_takes_the_answer_back_for_good(party):
    await party.start()
    await party.ask(where=GAMES)
    call = await half_answer(party, "ok")

    await party.say(MINA, "그만")
    await party.start()

    assert party.said() == []
    assert party.outcome(call).cause is Cause.STOPPED


async def test_a_correction_never_runs_a_tool_twice(party):
    await party.start()
    hold = asyncio.Event()
    looks_back = Say(calls=[("discord_search_history", {"query": "rain"})])
    party.model.script("reply", looks_back, Say(chunks=["It will ", "rain."], hold=hold))
    party.post(MINA, "@하루 rain tomorrow?")
    await until(lambda: len(party.model.asked("reply")) == 2)

    party.post(MINA, "I mean Friday")
    hold.set()
    await party.settle()

    assert party.said() == ["It will rain."] and len(party.model.asked("reply")) == 2
