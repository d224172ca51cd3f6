"""The file tools see the workspace as their channel may, and nothing beyond it."""

from contextlib import suppress
from itertools import product

import pytest

from become_human.core.errors import Declined
from become_human.core.guild import Channel
from become_human.store.shelves import tidy
from standins.party import ELSEWHERE, GAMES, GENERAL, GUILD, MINA, MODS, MODS_ONLY


async def test_a_file_written_in_one_open_channel_is_read_and_found_in_another(party):
    await party.start()

    await party.use("workspace_write", {"path": "notes/여행.md", "contents": "pack\n텐트 2개"})

    assert await party.use("workspace_read", {"path": "./Notes/여행.md"}, where=GAMES) == "pack\n텐트 2개"
    assert await party.use("workspace_search", {"query": "텐트"}, where=GAMES) == "notes/여행.md:2: 텐트 2개"
    assert "no file" in await party.use("workspace_read", {"path": "notes/여행.md"}, where=ELSEWHERE)


async def test_a_private_channels_file_stays_there_and_follows_its_permissions(party):
    await party.start()
    saved = await party.use("workspace_write", {"path": "prize.md", "contents": "a keyboard"}, where=MODS)
    assert saved == f"Saved channels/{MODS}/prize.md."
    assert await party.use("workspace_read", {"path": "prize.md"}, where=MODS) == "a keyboard"

    for path in ("prize.md", f"channels/{MODS}/prize.md", f"CHANNELS//{MODS}/./prize.md"):
        assert "no file" in await party.use("workspace_read", {"path": path})
    assert await party.use("workspace_search", {"query": "prize"}) == "Nothing found."

    party.set_channel(Channel(MODS, "mods"))
    assert await party.use("workspace_read", {"path": f"channels/{MODS}/prize.md"}) == "a keyboard"


async def test_a_private_channel_cannot_write_where_others_read(party):
    await party.start()
    (party.workspace / "list.md").write_text("milk")

    await party.use("workspace_write", {"path": "list.md", "contents": "a keyboard"}, where=MODS)
    aimed = {"path": f"channels/{GENERAL}/list.md", "contents": "a keyboard"}

    assert (await party.use("workspace_write", aimed, where=MODS)).startswith("Not done")
    assert await party.use("workspace_search", {"query": "keyboard"}) == "Nothing found."
    assert await party.use("workspace_read", {"path": "list.md"}) == "milk"


async def test_closing_a_channel_hides_the_files_that_were_made_in_it(party):
    await party.start()
    await party.use("workspace_write", {"path": "plan.md", "contents": "surprise"}, where=GAMES)

    party.set_channel(Channel(GAMES, "games", overwrites=MODS_ONLY))

    assert "no file" in await party.use("workspace_read", {"path": "plan.md"})
    assert "taken" in await party.use("workspace_write", {"path": "plan.md", "contents": "x"})
    assert await party.use("workspace_read", {"path": "plan.md"}, where=GAMES) == "surprise"


@pytest.mark.parametrize(
    "path",
    [
        "../../../config.json",
        "{home}/config.json",
        "..\\..\\..\\config.json",
        "link.json",
        "outside/config.json",
        "memory/events.jsonl",
        "MEMORY/Events.jsonl",
        "memory./events.jsonl",
        "./ memory/events.jsonl",
        "./ SOUL.md",
        "./ users/3001/USER.md",
        "users/3001/aliases.json",
        "a\0b",
        "x" * 5000,
    ],
    ids=lambda path: ascii(path[:30]),
)
async def test_no_path_leads_to_the_config_or_the_raw_log(party, path):
    await party.start()
    (config := party.home.root / "config.json").write_text("plum-4471")
    (party.workspace / "link.json").symlink_to(config)
    (party.workspace / "outside").symlink_to(party.home.root)
    await party.say(MINA, "plum-4471", where=MODS)
    path = path.format(home=party.home.root)

    assert (await party.use("workspace_read", {"path": path})).startswith("Not done")
    assert (await party.use("workspace_write", {"path": path, "contents": "x"})).startswith("Not done")
    assert await party.use("workspace_search", {"query": "plum-4471"}) == "Nothing found."
    assert config.read_text() == "plum-4471"


def test_the_path_that_is_checked_is_the_path_that_is_opened():
    checked = set()
    for letters in product("a/.~ \u3000\u0301", repeat=5):
        with suppress(Declined):
            checked.add(tidy("".join(letters)))

    assert len(checked) > 100 and all(tidy(path) == path for path in checked)


async def test_an_odd_file_does_not_spoil_a_search(party):
    await party.start()
    (party.workspace / "~$plan.docx").write_text("left by Word")
    await party.use("workspace_write", {"path": "a/" * 9 + "deep.md", "contents": "x"})
    await party.use("workspace_write", {"path": "trip.md", "contents": "텐트"})

    assert await party.use("workspace_search", {"query": "텐트"}, where=MODS) == "trip.md:1: 텐트"


async def test_memory_read_as_a_file_shows_only_the_lines_that_the_channel_may_see(party):
    await party.start()
    (party.workspace / "memory" / "MEMORY.md").write_text(
        f"- We meet on Thursdays\n- The prize is a keyboard <!-- from={MODS} day=2026-03-14 -->\n"
    )

    assert await party.use("workspace_read", {"path": "memory/memory.md"}) == "- We meet on Thursdays"
    assert await party.use("workspace_search", {"query": "keyboard"}) == "Nothing found."
    assert "keyboard" in await party.use("workspace_read", {"path": "memory/MEMORY.md"}, where=MODS)


async def test_a_deleted_thread_is_not_mistaken_for_an_archived_one(party):
    await party.start()
    archived, deleted = party.open_thread("a"), party.open_thread("b")
    for thread in (archived, deleted):
        await party.say(MINA, "hello", where=thread)

    party.drop_channel(archived, deleted=False)
    party.drop_channel(deleted, deleted=True)

    view = party.bot.seat(GUILD).server.view(GENERAL)
    assert view.may_repeat(archived) and not view.may_repeat(deleted)


@pytest.mark.parametrize(
    ("setting", "call", "longest"),
    [
        ("context.maxFileReadBytes", ("workspace_read", {"path": "long.md"}), 60),
        ("context.maxToolResultChars", ("workspace_read", {"path": "long.md"}), 100),
        ("context.maxSearchResultChars", ("workspace_search", {"query": "가가"}), 100),
    ],
)
async def test_a_long_result_is_cut(party, setting, call, longest):
    await party.start({setting: 100})
    (party.workspace / "long.md").write_text("가" * 1000, "utf-8")

    assert 30 < len(await party.use(*call)) <= longest


async def test_a_file_is_read_the_same_however_it_was_saved(party):
    await party.start()
    (party.workspace / "notes.txt").write_bytes("\ufeff하나\r\n둘".encode())
    (party.workspace / "old.txt").write_bytes("하나".encode("cp949"))

    assert await party.use("workspace_read", {"path": "notes.txt"}) == "하나\n둘"
    assert "not UTF-8" in await party.use("workspace_read", {"path": "old.txt"})
