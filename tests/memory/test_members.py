"""What members are told, and what they can see, remove and refuse."""

from dataclasses import replace

import pytest

from become_human.core.events import Author
from become_human.core.guild import Member
from become_human.core.outcomes import Cause
from standins.party import ALEX, GAMES, GENERAL, GUILD, HARU, JUN, MINA, MODS
from standins.upkeep import changes, dream, fact, later, texts

SECRET = "plum4471"
PROFILE = f"users/{MINA.id}/USER.md"


async def known(party):
    """Mina's secret is in the log, a quote, a summary, her profile and the journal."""
    said = await party.say(MINA, f"my locker is {SECRET}")
    other = await party.say(JUN, "I play the oboe", reply_to=said)
    party.react(MINA, other, "🎻")
    party.model.script("compact", f"Her locker is {SECRET}.", "Jun plays the oboe.")
    party.model.script("dream", changes(fact(f"locker {SECRET}", said, of=MINA), fact("oboe", other, of=JUN)))
    await party.command(MINA, "compact", admin=True)
    await party.settle()
    return said


async def forget(party, member):
    erase, _ = (await party.command(member, "forget")).buttons
    return await party.click(member, erase)


async def proxied(party, member, text):
    party.clock.skip(1)
    party.delete(party.post(member, text))
    return await party.say(Author("77", "Persona", is_bot=True), text, by_webhook=True)


def joined(party, days_ago, **more):
    guild = party.chat.guilds[GUILD]
    party.chat.guilds[GUILD] = replace(guild, joined_at=party.clock.now() - days_ago * 86_400, **more)


async def test_forget_leaves_nothing_of_a_member_and_all_of_the_others(party):
    await party.start()
    await known(party)
    await party.use("workspace_write", {"path": "diary.md", "contents": f"dear {SECRET}"}, text="keep this")
    await party.use("reminder_set", {"text": SECRET, "cron": "0 9 * * 1"}, text="remind me")

    response = await forget(party, MINA)

    assert "all erased" in response.text
    for trace in (SECRET, MINA.name, "🎻"):
        assert party.files_containing(trace) == set()
    assert not (party.workspace / "users" / MINA.id).exists()
    assert texts(party, f"users/{JUN.id}/USER.md") == ["oboe"]
    assert "I play the oboe" in (await party.ask(author=JUN)).prompt


async def test_forget_waits_for_its_confirmation(party):
    await party.start()
    await known(party)

    _, cancel = (await party.command(MINA, "forget", language="ko")).buttons
    response = await party.click(MINA, cancel, language="ko")

    assert response.text == "아무것도 지우지 않았어요."
    assert texts(party, PROFILE) == [f"locker {SECRET}"]


async def test_what_others_said_about_a_forgotten_member_is_no_longer_a_note(party):
    await party.start()
    await party.say(MINA, "hello", where=GAMES)
    await dream(party, changes())
    said = await party.say(JUN, "민아는 부산으로 이사 간대")
    await dream(party, changes(fact("민아는 부산으로 이사 간다", said)))
    assert texts(party)

    await forget(party, MINA)

    assert texts(party) == []


async def test_neither_a_backfill_nor_a_reply_brings_forgotten_words_back(party):
    await party.start()
    await party.say(JUN, "morning")
    said = await party.say(MINA, f"my locker is {SECRET}")
    await forget(party, MINA)
    await party.stop()
    (party.home.guild(GUILD) / "index.sqlite3").unlink()
    await party.start()

    asked = await party.ask("what about this?", author=JUN, reply_to=said)

    assert SECRET not in asked.prompt
    assert party.files_containing(SECRET) == set()
    assert "I am back" in (await party.ask("I am back")).prompt


async def test_an_opted_out_members_words_reach_neither_the_disk_nor_the_model(party):
    await party.start()
    await party.say(JUN, "morning")
    await party.command(MINA, "optout")

    call = await party.say(MINA, f"@{HARU.name} my locker is {SECRET}")
    await party.say(Author("77", "Persona", is_bot=True), call.text, by_webhook=True)
    quoting = await party.ask("is that so?", author=JUN, reply_to=call)
    party.react(MINA, party.posts()[-1], "🎻")
    await party.stop()
    party.post(MINA, f"still {SECRET}")
    await party.start()

    assert party.outcome(call).cause is Cause.OPTED_OUT
    assert len(party.posts()) == 1
    assert SECRET not in quoting.prompt
    assert party.files_containing(SECRET) == party.files_containing("🎻") == set()


@pytest.mark.parametrize("then", ["a restart", "a reply"])
async def test_an_opted_out_members_proxy_post_does_not_come_in_later(party, then):
    await party.start()
    await party.say(JUN, "hello")
    await party.command(MINA, "optout")
    repost = await proxied(party, MINA, f"my locker is {SECRET}")

    await (party.start() if then == "a restart" else party.say(JUN, "is that so?", reply_to=repost))

    assert SECRET not in (await party.ask(author=JUN)).prompt
    assert party.files_containing(SECRET) == set()


async def test_a_backfill_does_not_bring_back_a_forgotten_members_proxy_post(party):
    await party.start()
    await party.say(JUN, "hello")
    await proxied(party, MINA, f"my locker is {SECRET}")
    await forget(party, MINA)

    await party.start()

    assert party.files_containing(SECRET) == set()


async def test_opting_out_sets_aside_what_is_held_until_they_opt_in(party):
    await party.start({"conversation.maxRecentMessages": 20})
    await known(party)

    await party.command(MINA, "optout")
    await party.say(MINA, "this is said meanwhile")
    assert SECRET not in (await party.ask("whose locker?", author=JUN, mentions=(MINA,))).prompt
    assert SECRET not in await party.use("discord_search_history", {"query": "locker"}, author=JUN)
    assert SECRET in (await party.command(MINA, "memory")).text

    await party.command(MINA, "optin")
    await party.start()
    prompt = (await party.ask()).prompt
    assert SECRET in prompt and "meanwhile" not in prompt


async def test_an_opted_out_members_reminder_rings_unstored_until_they_cancel_it(party):
    await party.start()
    party.chat.members[GUILD, MINA.id] = Member(MINA.id, MINA.name)
    await party.use("reminder_set", {"text": SECRET, "cron": "0 9 * * *"}, text="remind me")
    assert "/reminders" in (await party.command(MINA, "optout")).text

    await later(party, 86_400)
    rung = party.posts()[-1]
    asked = await party.ask("what is that?", author=JUN, reply_to=rung)

    assert SECRET in rung.text and SECRET not in asked.prompt
    assert "events.jsonl" not in party.files_containing(SECRET)
    [cancel] = (await party.command(MINA, "reminders")).buttons
    assert "no reminders" in (await party.click(MINA, cancel)).text


async def test_memory_lists_each_note_with_its_source_and_removes_one_for_good(party):
    await party.start()
    said = await party.say(MINA, "I like many things")
    await dream(
        party, changes(*(fact(f"likes {each}", said, of=MINA) for each in ("tea", "jazz", "rain", "judo")))
    )

    first = await party.command(MINA, "memory")
    second = await party.click(MINA, first.buttons[-1])
    stranger = await party.click(JUN, second.buttons[0])
    assert "likes tea" in first.text and f"/{GUILD}/{GENERAL}/{said.id}" in first.text
    assert "likes judo" in second.text and "likes" not in stranger.text
    assert len(texts(party, PROFILE)) == 4

    await party.click(MINA, second.buttons[0])

    assert texts(party, PROFILE) == ["likes tea", "likes jazz", "likes rain"]
    assert party.files_containing("judo") == set()


async def test_memory_keeps_a_private_channels_talk_about_a_member_in_that_channel(party):
    await party.start()
    said = await party.say(JUN, "a keyboard for @민아", where=MODS, mentions=(MINA,))
    await dream(party, changes(fact("민아 gets a keyboard", said)))

    assert "keyboard" not in (await party.command(MINA, "memory")).text
    assert "keyboard" in (await party.command(MINA, "memory", where=MODS)).text
    assert "keyboard" in (await party.command(JUN, "memory")).text


async def test_help_says_what_is_kept_and_lists_admins_commands_to_admins(party):
    await party.start({"memory.retentionDays": 90})

    plain, admins = [await party.command(ALEX, "help", admin=admin) for admin in (False, True)]

    assert "an AI" in plain.text and "90 days" in plain.text and "`/optout`" in plain.text
    assert "`/dream`" in admins.text and "`/dream`" not in plain.text
    assert "90일" in (await party.command(ALEX, "help", language="ko")).text


async def test_it_introduces_itself_once_in_a_server_that_it_has_just_joined(party):
    joined(party, 0, system_channel_id=GAMES)

    await party.start()
    await party.say(MINA, "hello")
    await later(party, 3600)
    await party.start()

    [notice] = party.said(GAMES) + party.said()
    assert "an AI" in notice and "store" in notice and "/optout" in notice


async def test_without_a_system_channel_it_does_so_where_everyone_talks(party):
    joined(party, 6, locale="ko")
    await party.start()

    await party.say(JUN, "쉿", where=MODS)
    await party.say(MINA, "안녕")

    assert party.said(MODS) == [] and "AI예요" in party.said()[0]


async def test_a_server_that_has_had_it_for_a_week_gets_no_introduction(party):
    joined(party, 8, system_channel_id=GENERAL)

    await party.start()
    await party.say(MINA, "hello")

    assert party.said() == []
