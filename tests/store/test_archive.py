import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from become_human.core.events import (
    Attachment,
    Author,
    Deleted,
    Edited,
    Embed,
    Message,
    Poll,
    Posted,
    Quote,
    Reacted,
    Reaction,
)
from become_human.store import archive as archive_module
from become_human.store import index, ledger, sqlite
from become_human.store.archive import Archive, Known
from become_human.store.log import Part

MINA = Author("11", "미나", "mina")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits, signals or unlinking")


def said(number, text=None, **more):
    fields = {"guild_id": "1", "channel_id": "general", "author": MINA, "at": 1000.0 + number} | more
    return Message(id=str(number), text=text or f"message {number}", **fields)


def deleted(number):
    return Deleted(guild_id="1", channel_id="general", at=5000, message_id=str(number))


def reacted(number, added=True):
    where = {"guild_id": "1", "channel_id": "general", "at": 5000}
    return Reacted(**where, message_id=str(number), member_id="12", emoji="👍", added=added)


def log_of(folder):
    return folder / "workspace" / "memory" / "events.jsonl"


def lines_of(folder):
    return [json.loads(line) for line in log_of(folder).read_bytes().splitlines()]


def ids(messages):
    return [int(message.id) for message in messages]


def post(archive, numbers):
    for number in numbers:
        assert archive.append(Posted(said(number)))


async def settle(archive):
    await archive.sync()
    while archive.dirty:
        await archive.sync()


def query(folder, sql):
    with closing(sqlite3.connect(folder / "index.sqlite3")) as db:
        return db.execute(sql).fetchall()


@pytest.fixture
def archive(tmp_path):
    with closing(Archive(tmp_path, "1")) as opened:
        yield opened


@pytest.fixture
def short_reach(monkeypatch):
    """A log of a few dozen lines is a long one, and each sync indexes one small slice."""
    monkeypatch.setattr(ledger, "TAIL_BYTES", 2000)
    monkeypatch.setattr(index, "SLICE_BYTES", 2000)
    monkeypatch.setattr(archive_module, "SYNC_SECONDS", 0)


async def test_looking_at_a_silent_guild_makes_no_files(archive, tmp_path):
    assert (archive.recent("general", 5), archive.channels(), archive.message("1")) == ([], [], None)
    await archive.sync()
    assert not archive.dirty
    assert os.listdir(tmp_path) == []  # noqa: PTH208


def test_everything_about_a_message_survives_a_restart(archive, tmp_path):
    message = said(
        1,
        '@하루 "봐"\n\u2028이거',
        raw='<@9> "봐"\n\u2028이거',
        channel_id="thread",
        parent_id="general",
        edited_at=1002.5,
        reply_to=Quote("0", "12", "Alex", "hm"),
        mentions=(Author("9", "하루", "haru", is_bot=True),),
        pings_me=True,
        attachments=(Attachment("5", "a.png", "https://example.com/a.png", "image/png", 70),),
        embeds=(Embed("Title", "About", "https://example.com"),),
        forwards=("from elsewhere",),
        stickers=("wave",),
        poll=Poll("When?", ("Thu", "Fri")),
        reactions=(Reaction("👍", 2),),
        by_webhook=True,
    )
    archive.append(Posted(message))

    assert Archive(tmp_path, "1").recent("thread", 5) == [message]
    [line] = lines_of(tmp_path)
    assert (line["channelId"], line["threadId"], line["cursor"]) == ("general", "thread", 1)
    assert line["time"] == "1970-01-01T00:16:41.000Z"


def test_what_is_not_news_is_not_written(archive, tmp_path):
    file = Attachment("5", "a.png", "https://example.com/a.png?ex=1")
    archive.append(Posted(said(1, attachments=(file,))))
    assert archive.append(deleted(2))
    renewed = said(1, attachments=(replace(file, url="https://example.com/a.png?ex=2"),), edited_at=1100)

    for event in (Posted(said(1)), Edited(renewed), Posted(said(2)), deleted(2), Edited(said(3)), reacted(3)):
        assert not archive.append(event)
    assert len(lines_of(tmp_path)) == 2


def test_an_unfurled_link_is_kept_and_is_no_edit(archive):
    post(archive, [1])
    assert archive.append(Edited(said(1, embeds=(Embed("A page"),), edited_at=1100)))
    assert archive.message("1") == said(1, embeds=(Embed("A page"),))


def test_an_edit_keeps_the_proxys_member_and_the_reactions_and_ignores_a_late_older_one(archive):
    archive.append(Posted(said(1, by_webhook=True)))
    for added in (True, True, True, False):
        archive.append(reacted(1, added))
    archive.append(Edited(said(1, "new", author=Author("77", "hook", is_bot=True), edited_at=1200)))
    assert not archive.append(Edited(said(1, "older", edited_at=1100)))

    expected = said(1, "new", by_webhook=True, edited_at=1200, reactions=(Reaction("👍", 2),))
    assert archive.recent("general", 5) == [expected]


def test_a_quote_follows_the_edit_and_the_deletion_of_its_original(archive, tmp_path):
    quote = Quote("1", "11", "미나", "plum")
    archive.append(Posted(said(1, "plum")))
    archive.append(Posted(said(2, reply_to=quote)))
    assert archive.recent("general", 1)[0].reply_to == quote

    archive.append(Edited(said(1, "pear", edited_at=1100)))
    assert archive.recent("general", 1)[0].reply_to.text == "pear"

    archive.append(deleted(1))
    archive.append(Posted(said(3, reply_to=quote)))
    assert [message.reply_to for message in archive.recent("general", 5)] == [Quote("1")] * 2
    assert lines_of(tmp_path)[-1]["payload"]["replyTo"] == {"messageId": "1"}


async def test_backfill_takes_its_place_in_the_order_said(archive):
    post(archive, [1, 5])
    archive.append(Posted(said(4, channel_id="thread", parent_id="general")))
    await settle(archive)
    archive.recent("general", 3)
    post(archive, [2, 3])

    assert ids(archive.recent("general", 3)) == [2, 3, 5]
    assert archive.channels() == [Known("general", None, "5", 1005), Known("thread", "general", "4", 1004)]


def test_an_active_channel_is_read_from_memory(archive, tmp_path):
    archive.recent("general", 2)
    post(archive, [1, 2, 3])
    log_of(tmp_path).unlink()
    assert ids(archive.recent("general", 2)) == [2, 3]


@pytest.mark.parametrize("indexed", [False, True])
async def test_the_earlier_bots_log_loads_as_an_editor_saved_it(archive, tmp_path, indexed):
    def line(kind, number, cursor, payload, channel="general"):
        where = {"guildId": "1", "channelId": channel, "threadId": "thread", "messageId": str(number)}
        return json.dumps({"type": kind, "time": time, **where, "payload": payload, "cursor": cursor})

    def words(text, **more):
        return {"author": {"id": "11", "displayName": "미나"}, "content": text, "createdAt": time, **more}

    time = "2026-01-02T03:04:05.678Z"
    lines = [
        line("message_create", 1, 1, words("So")),
        line("message_create", 2, 1, words("oops")),
        line("message_update", 1, 2, words("So far", editedAt=time)),
        "",
        "[]",
        line("message_create", 8, 3, words(42)),
        line("message_delete", 2, 4, {}, channel="thread"),
        line("reaction_add", 1, 5, {"userId": "12", "emoji": "😂"}, channel="thread"),
        line("message_pin", 1, 7, {}),
        line("message_create", 3, 6, words("cut", replyTo={"messageId": "0", "contentPreview": "a\ud83d"})),
    ]
    log_of(tmp_path).parent.mkdir(parents=True)
    log_of(tmp_path).write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    if indexed:
        await settle(archive)
        archive.close()

    first, second = archive.recent("thread", 5)
    assert (first.text, first.parent_id, first.reactions) == ("So far", "general", (Reaction("😂", 1),))
    assert second.reply_to.text == "a?"
    post(archive, [9])
    assert json.loads(log_of(tmp_path).read_bytes().splitlines()[-1])["cursor"] == 8


@pytest.mark.parametrize("indexed", [False, True])
async def test_a_torn_line_costs_only_itself(archive, tmp_path, indexed):
    post(archive, [1])
    before = log_of(tmp_path).read_bytes() + '{"type":"message_create","payload":"안녕'.encode()[:-1]
    log_of(tmp_path).write_bytes(before)
    if indexed:
        await settle(archive)

    post(archive, [2])
    await settle(archive)
    archive.close()

    assert log_of(tmp_path).read_bytes().startswith(before + b"\n{")
    assert ids(archive.recent("general", 5)) == [1, 2]


@posix
def test_a_write_that_does_not_fit_leaves_no_trace(archive, tmp_path):
    import resource

    post(archive, [1])
    before, limits = log_of(tmp_path).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            archive.append(Posted(said(2)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert log_of(tmp_path).read_bytes() == before
    post(archive, [2])
    assert [line["cursor"] for line in lines_of(tmp_path)] == [1, 2]


async def test_a_long_log_is_usable_while_its_index_is_built(archive, short_reach):
    post(archive, range(20))
    archive.append(deleted(0))
    post(archive, range(20, 40))
    archive.close()

    await archive.sync()
    assert archive.dirty
    assert not archive.whole
    assert archive.message("0") is None  # The index has its post by now, and not its deletion.
    assert ids(archive.recent("general", 100))[-3:] == [37, 38, 39]
    assert archive.append(Edited(said(1, "changed meanwhile", edited_at=2000)))

    await settle(archive)
    assert ids(archive.recent("general", 100)) == list(range(1, 40))
    assert archive.message("1").text == "changed meanwhile"


async def test_a_cancelled_build_goes_on_from_where_it_was(archive, tmp_path, short_reach):
    post(archive, range(40))
    await archive.sync()
    building = asyncio.create_task(archive.sync())
    await asyncio.sleep(0)
    building.cancel()
    archive.close()

    await settle(archive)
    assert query(tmp_path, "SELECT seq FROM messages") == [(seq,) for seq in range(1, 41)]


def scribble(path):
    path.write_bytes(b"not a database" * 500)


def scribble_inside(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:8192] + b"\xff" * (len(whole) - 8192))


def age(path):
    query(path.parent, "PRAGMA user_version = 999")


@pytest.mark.parametrize("harm", [scribble, scribble_inside, age, Path.unlink])
async def test_a_harmed_index_rebuilds_itself(archive, tmp_path, short_reach, harm):
    post(archive, range(20))
    await settle(archive)
    archive.close()
    harm(tmp_path / "index.sqlite3")

    assert ids(archive.recent("general", 2)) == [18, 19]
    assert not archive.append(Posted(said(19)))
    await settle(archive)
    assert ids(archive.recent("general", 100)) == list(range(20))


@pytest.mark.parametrize("kept", [slice(0), slice(2), slice(2, None), slice(None, None, -1)])
async def test_a_log_that_is_changed_by_hand_is_indexed_again(archive, tmp_path, kept):
    post(archive, range(5))
    await settle(archive)
    archive.recent("general", 100)
    changed = tmp_path / "changed"
    changed.write_bytes(b"".join(log_of(tmp_path).read_bytes().splitlines(keepends=True)[kept]))
    changed.replace(log_of(tmp_path))

    post(archive, [9])
    await settle(archive)
    assert ids(archive.recent("general", 100)) == [*sorted(range(5)[kept]), 9]


async def test_the_index_points_at_every_copy_of_a_text(archive, tmp_path):
    archive.append(Posted(said(1, "plum")))
    archive.append(Posted(said(2, reply_to=Quote("1", "11", "미나", "plum"))))
    archive.append(Edited(said(1, "plums", edited_at=1100)))
    post(archive, [3])
    await settle(archive)
    archive.close()

    log = log_of(tmp_path).read_bytes()
    rows = query(tmp_path, "SELECT part, start, length FROM lines WHERE message_id = '1' ORDER BY start")
    assert [part for part, _, _ in rows] == [Part.POST, Part.QUOTE, Part.EDIT]
    assert [log[at : at + n] for _, at, n in rows] == [x for x in log.splitlines(True) if b"plum" in x]


async def test_aliases_follow_peoples_names(archive, tmp_path):
    users = tmp_path / "workspace" / "users"
    post(archive, [5])
    archive.append(Posted(said(6, author=Author("9", "하루", is_bot=True))))
    archive.append(Posted(said(7, author=Author("11", "persona"), by_webhook=True)))
    archive.append(Posted(said(8, author=Author("../up", "nobody"))))
    assert not users.exists()
    await settle(archive)
    archive.append(Posted(said(9, author=replace(MINA, name="미나🌊"))))
    post(archive, [1])
    await settle(archive)

    assert list(tmp_path.rglob("aliases.json")) == [users / "11" / "aliases.json"]
    assert json.loads((users / "11" / "aliases.json").read_bytes()) == {
        "currentDisplayName": "미나🌊",
        "usernames": ["mina"],
        "displayNames": ["미나", "미나🌊"],
        "firstSeenAt": "1970-01-01T00:16:41.000Z",
        "lastSeenAt": "1970-01-01T00:16:49.000Z",
    }


@posix
async def test_many_guilds_share_a_few_descriptors(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "KEPT_OPEN", 4)
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    archives = [Archive(tmp_path / str(number), "1") for number in range(25)]
    for each in archives:
        post(each, [1])
        await each.sync()

    assert len(os.listdir("/dev/fd")) <= before + 4 * 3  # noqa: PTH208
    assert all(each.message("1") == said(1) for each in archives)


WRITER = """
import asyncio, pathlib, sys
from become_human.core.events import Author, Message, Posted
from become_human.store.archive import Archive

async def main():
    archive = Archive(pathlib.Path(sys.argv[1]), "1")
    for n in range(10**6):
        said = Message(id=str(n), guild_id="1", channel_id="general", author=Author("1", "a"), text="x", at=n)
        if archive.append(Posted(said)):
            print(n, flush=True)
        if n % 20 == 0:
            await archive.sync()

asyncio.run(main())
"""


@posix
def test_a_killed_process_loses_and_doubles_nothing(archive, tmp_path):
    for lines in (21, 50, 41):
        with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE) as writer:
            stored = [int(writer.stdout.readline()) for _ in range(lines)]
            writer.send_signal(signal.SIGKILL)

    asyncio.run(settle(archive))
    found = ids(archive.recent("general", 10**6))
    assert found == list(range(len(found)))
    assert len(found) > stored[-1]


numbers = st.integers(0, 7)
steps = st.one_of(
    st.builds(lambda n, to: Posted(said(n, reply_to=Quote(str(to), text="quoted"))), numbers, numbers),
    st.builds(lambda n, text: Edited(said(n, text, edited_at=2000)), numbers, st.sampled_from("ab")),
    st.builds(deleted, numbers),
    st.builds(reacted, numbers, st.booleans()),
    st.sampled_from(["sync", "close"]),
    st.integers(1, 5),
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(steps, min_size=15, max_size=40))
def test_memory_the_index_and_the_bare_log_always_agree(story):
    with tempfile.TemporaryDirectory() as name, closing(Archive(Path(name, "live"), "1")) as live:
        copy = log_of(Path(name, "copy"))
        copy.parent.mkdir(parents=True)
        for step in story:
            if step == "sync":
                asyncio.run(live.sync())
            elif step == "close":
                live.close()
            elif not isinstance(step, int):
                if live.append(step):
                    copy.write_bytes(log_of(Path(name, "live")).read_bytes())
            else:
                bare = Archive(Path(name, "copy"), "1")
                assert live.recent("general", step) == bare.recent("general", 100)[-step:]
                assert live.channels() == bare.channels()
