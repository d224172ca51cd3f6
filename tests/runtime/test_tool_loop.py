"""A run of tool calls always ends, in an answer."""

import itertools

import pytest

from become_human.agent.tooling import MOST_STEPS
from standins.model import Say
from standins.party import MINA

READ = ("workspace_read", {"path": "a.md"})


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (("teleport", {}), "no tool teleport"),
        (("workspace_read", {}), "path: Field required"),
        (("workspace_read", '{"path": '), "not a JSON object"),
        (("workspace_search", {"query": "x", "maxResults": "many"}), "maxResults"),
        (("workspace_write", {"path": "skills", "contents": "x"}), "skills/NAME"),
    ],
)
async def test_a_bad_call_gets_a_useful_result_and_the_answer_still_comes(party, call, hint):
    await party.start()

    assert hint in await party.use(*call)
    assert party.said() == ["ok"]


async def test_a_repeated_call_ends_the_run(party):
    await party.start()
    party.model.script(
        "reply", lambda asked: Say(calls=[READ]) if asked.tool_names else "I could not find it"
    )

    await party.ask()

    assert len(party.model.requests) == 3
    assert party.said() == ["I could not find it"]


async def test_a_model_that_never_stops_is_stopped(party):
    await party.start()
    numbers = itertools.count()
    party.model.script("reply", lambda _: Say(calls=[("workspace_read", {"path": f"{next(numbers)}.md"})]))

    await party.say(MINA, "@하루 hi")

    assert len(party.model.requests) == MOST_STEPS + 2
    assert len(party.said()) == 1


async def test_a_file_may_be_read_again_after_it_was_written(party):
    await party.start()
    write = ("workspace_write", {"path": "a.md", "contents": "new"})
    party.model.script("reply", Say(calls=[READ, write, READ]), "done")

    assert (await party.ask()).tool_results[2] == "new"


async def test_a_retried_request_does_not_run_a_tool_again(party):
    await party.start()
    party.model.script(
        "reply", Say(calls=[("discord_send_message", {"content": "once"})]), Say(status=500), "ok"
    )

    party.post(MINA, "@하루 hi")
    await party.settle(skipping=0.1)

    assert party.said() == ["once", "ok"]


@pytest.mark.parametrize(
    ("switch", "tool"),
    [
        ("workspaceFiles", "workspace_write"),
        ("memory", "memory_propose"),
        ("discordActions", "discord_search_history"),
        ("fetchUrl", "fetch_url"),
        ("readAttachment", "read_attachment"),
    ],
)
async def test_a_tool_that_is_switched_off_is_neither_offered_nor_run(party, switch, tool):
    await party.start()
    assert tool in (await party.ask()).tool_names

    await party.start({f"tools.{switch}": False})

    assert f"no tool {tool}" in await party.use(tool)
    assert tool not in party.model.requests[-1].tool_names
