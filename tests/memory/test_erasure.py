"""Deletions, edits and old age take a text out of every file, and whatever was made from it."""

import json
from dataclasses import replace

import pytest

from become_human.core.events import Attachment, Edited, Embed
from become_human.runtime.erasing import BATCH_SECONDS
from become_human.store import broom, patches
from become_human.store.tombstones import MOST_TOMBSTONES
from standins import legacy
from standins.party import GENERAL, GUILD, JUN, MINA, verdict
from standins.upkeep import changes, chatter, dream, fact, later, lines, texts

SECRET = "plum4471"
PROFILE = f"users/{MINA.id}/USER.md"


async def remembered(party, text=f"my locker is {SECRET}"):
    """Mina says it, Jun quotes it, and it gets into a summary and a note."""
    said = await party.say(MINA, text)
    other = await party.say(JUN, "I play the oboe", reply_to=said)
    party.model.script("compact", f"Mina said: {text}", "Jun plays the oboe.")
    party.model.script("dream", changes(fact(text, said, of=MINA), fact("plays the oboe", other, of=JUN)))
    await party.command(MINA, "compact", admin=True)
    await party.settle()
    assert texts(party, PROFILE) == [text]
    return said


def log_of(party):
    return party.workspace / "memory" / "events.jsonl"


async def test_a_deleted_message_leaves_no_bytes_behind_within_ten_minutes(party):
    await party.start()
    said = await remembered(party)
    await party.server.sync()
    assert party.files_containing(SECRET) >= {"events.jsonl", "history.jsonl", "USER.md"}

    party.delete(said)
    await later(party, 600)

    assert party.files_containing(SECRET) == set()
    assert texts(party, f"users/{JUN.id}/USER.md") == ["plays the oboe"]
    assert [each["summary"] for each in lines(party, "history.jsonl")] == ["Jun plays the oboe."]
    assert "I play the oboe" in (await party.ask()).prompt


async def test_what_was_made_from_it_is_hidden_before_the_sweep(party):
    await party.start({"conversation.maxRecentMessages": 2})
    said = await remembered(party)
    await chatter(party, 4)
    assert (await party.ask()).prompt.count(SECRET) >= 2

    party.delete(said)

    assert SECRET not in (await party.ask("what was my locker?")).prompt
    assert SECRET not in await party.use("workspace_read", {"path": PROFILE})
    assert "USER.md" in party.files_containing(SECRET)


async def test_a_note_that_only_cites_it_goes_too(party):
    await party.start()
    said = await party.say(MINA, "I was born on the third of May")
    await dream(party, changes(fact("Has a spring birthday", said, of=MINA)))

    party.delete(said)
    await later(party, BATCH_SECONDS)

    assert party.files_containing("spring birthday") == set()


async def test_a_korean_word_is_found_in_a_note_under_another_particle(party):
    await party.start()
    said, other = await party.say(MINA, "회식은 강남에서 해"), await party.say(JUN, "좋아 갈게")
    await dream(party, changes(fact("강남으로 간다", other, of=JUN), fact("좋아한다", other, of=JUN)))

    party.delete(said)
    await later(party, BATCH_SECONDS)

    assert texts(party, f"users/{JUN.id}/USER.md") == ["좋아한다"]


async def test_an_edit_erases_the_old_words_and_keeps_the_message(party):
    await party.start()
    said = await remembered(party)

    party.edit(party.edit(said, f"my locker is {SECRET}!"), "my locker is a secret")
    await later(party, BATCH_SECONDS)
    await party.stop()
    (party.home.guild(GUILD) / "index.sqlite3").unlink()
    await party.start()

    assert party.files_containing(SECRET) == set()
    assert party.server.view(GENERAL).recent(5)[1].reply_to.text == "my locker is a secret"
    assert "my locker is a secret" in (await party.ask()).prompt


async def test_fixing_a_typo_costs_no_note_and_no_summary(party):
    await party.start()
    said = await party.say(MINA, "I plya the cello")
    party.model.script("compact", "Mina plays the cello.")
    party.model.script("dream", changes(fact("Plays the cello", said, of=MINA)))
    await party.command(MINA, "compact", admin=True)
    await party.settle()

    party.edit(said, "I play the cello")
    await later(party, BATCH_SECONDS)

    assert party.files_containing("plya") == set()
    assert texts(party, PROFILE) == ["Plays the cello"]
    assert len(party.model.asked("compact")) == 1


async def test_a_removed_attachment_goes_and_a_link_preview_erases_nothing(party):
    await party.start()
    with_file = await party.say(MINA, "look", attachments=(Attachment("7", f"{SECRET}.png"),))
    link = await party.say(JUN, "https://example.org")
    before = log_of(party).read_bytes().splitlines()

    party.bot.hear(Edited(replace(with_file, attachments=())))
    party.bot.hear(Edited(replace(link, embeds=(Embed("Example"),))))
    await later(party, BATCH_SECONDS)

    assert party.files_containing(SECRET) == set()
    assert log_of(party).read_bytes().splitlines()[1] == before[1]
    assert [(each.text, each.edited_at) for each in party.server.view(GENERAL).recent(5)] == [
        ("look", None),
        ("https://example.org", None),
    ]


async def test_a_sweep_moves_no_other_byte_and_every_line_stays_json(party):
    await party.start()
    said = await chatter(party, 5)
    before, inode = log_of(party).read_bytes().splitlines(), log_of(party).stat().st_ino

    party.delete(said[2])
    await later(party, BATCH_SECONDS)

    after = log_of(party).read_bytes().splitlines()
    assert [old == new for old, new in zip(before, after, strict=False)] == [True, True, False, True, True]
    assert log_of(party).stat().st_ino == inode
    assert [json.loads(line)["cursor"] for line in after] == [1, 2, 3, 4, 5, 6]


async def test_a_recorded_reason_and_a_reminder_go_with_their_message(party):
    await party.start()
    await party.use("reminder_set", {"text": f"open {SECRET}", "cron": "0 9 * * 1"}, text="remind me")
    asked = party.chat.messages[GENERAL][0]
    party.model.script("decide", verdict("silent", reason=f"she only said {SECRET}"))
    said = await party.say(MINA, f"it is {SECRET}")
    assert SECRET in party.outcome(said).detail and party.bot.seat(GUILD).reminding.of_member(MINA.id)

    party.delete(said)
    party.delete(asked)
    await later(party, BATCH_SECONDS)

    assert party.files_containing(SECRET) == set()


async def test_a_deletion_made_while_it_was_down_is_erased_at_the_start(party):
    await party.start()
    said = await remembered(party)
    await party.stop()

    party.delete(said)
    await party.start()

    assert party.files_containing(SECRET) == set()


async def test_a_sweep_that_is_cut_short_in_a_line_loses_no_other_message(party, monkeypatch):
    await party.start()
    said = await remembered(party)
    party.delete(said)

    def tear(log):
        text = log.read_bytes()
        log.write_bytes(text.replace(b'"replyTo":{', b'"replyTo"  ', 1))
        raise OSError("the power went")

    with monkeypatch.context() as failing:
        failing.setattr(patches, "finishing", tear)
        await later(party, BATCH_SECONDS)
    await party.start()
    await party.settle(skipping=1)
    await later(party, 60)

    assert party.files_containing(SECRET) == set()
    assert "I play the oboe" in (await party.ask()).prompt


async def test_a_torn_copy_of_the_message_goes_too(party):
    await party.start()
    said = await party.say(MINA, f"my locker is {SECRET} for now")
    await party.stop()
    whole = log_of(party).read_bytes()
    log_of(party).write_bytes(whole + whole[: whole.index(b"for now")])
    await party.start()

    party.delete(said)
    await later(party, BATCH_SECONDS)

    assert party.files_containing(SECRET) == set()


async def test_a_purge_is_swept_at_once_in_batches(party, monkeypatch):
    monkeypatch.setattr(broom, "BATCH", 50)
    await party.start({"memory.compaction.enabled": False})
    said = await chatter(party, MOST_TOMBSTONES + 20, word=SECRET)

    for message in said:
        party.delete(message)
    await party.settle()

    assert party.files_containing(SECRET) == set()


async def test_the_old_bots_deleted_text_goes_at_the_first_start(party):
    legacy.old_workspace(party)
    history = party.workspace / "memory" / "history.jsonl"
    history.write_bytes(
        history.read_bytes() + history.read_bytes().replace(b"Fridays", legacy.DELETED.encode())
    )

    await party.start()

    assert party.files_containing(legacy.DELETED.split("-")[0]) == set()
    assert [each["summary"] for each in lines(party, "history.jsonl")] == [legacy.MIXED_SUMMARY]
    assert "Plays the cello." in texts(party, PROFILE)
    assert "I am moving to Daegu in May" in (await party.ask()).prompt


@pytest.mark.parametrize(("days", "is_kept"), [(None, True), (30, False)])
async def test_retention_expires_messages_and_keeps_notes(party, days, is_kept):
    await party.start({"memory.retentionDays": days, "memory.compaction.enabled": False})
    said = await party.say(MINA, f"my locker is {SECRET}, by the cello")
    await dream(party, changes(fact("Has a cello", said, of=MINA)))
    await later(party, 29 * 86_400)
    await party.say(JUN, "so I heard", reply_to=said)

    await later(party, 2 * 86_400)

    assert bool(party.files_containing(SECRET)) is is_kept
    assert texts(party, PROFILE) == ["Has a cello"]
    assert "so I heard" in (await party.ask()).prompt
