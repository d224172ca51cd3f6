"""A call is answered once, whatever else is going on."""

import asyncio
from dataclasses import replace

from become_human.core.events import Author, Posted
from become_human.core.outcomes import Cause
from become_human.core.ports import Forbidden
from standins.clock import until
from standins.model import Say
from standins.party import ALEX, ELSEWHERE, GAMES, GENERAL, JUN, MINA, OTHER_GUILD, TUNES

PERSONA = Author("7777", "Luna", is_bot=True)


async def test_a_mention_is_answered_without_asking_whether_to(party):
    await party.start()
    party.model.script("reply", "응, 여기 있어")

    await party.ask("있어?")

    assert party.said() == ["응, 여기 있어"]
    assert party.model.asked("decide") == []


async def test_its_answer_is_logged_once_and_finished(party):
    await party.start()
    await party.ask()
    go_on = asyncio.Event()
    party.model.script("reply", Say(chunks=["The first half, ", "and the second."], hold=go_on))

    party.post(MINA, "@하루 explain")
    await until(lambda: party.said()[1:] == ["The first half,"])
    go_on.set()
    await party.settle()

    mine = [line for line in party.logged() if line["messageId"] == party.posts()[1].id]
    assert [line["payload"]["content"] for line in mine] == ["The first half, and the second."]


async def test_a_name_added_to_the_soul_calls_from_the_next_message(party):
    await party.start()
    await party.say(MINA, "콩이야 안녕")
    assert party.said() == []

    (party.workspace / "SOUL.md").write_bytes("\ufeff- 이름: 콩이, Bean\r\n- 말투: 사투리\r\n".encode())
    await party.say(MINA, "콩이야 안녕")

    assert party.said() == ["ok"]
    assert "말투: 사투리" in party.model.asked("reply")[0].prompt


async def test_a_bare_ping_in_a_reply_brings_the_quoted_question(party):
    question = party.post(MINA, "how do I undo a rebase?")  # Before the bot was there.
    await party.start()

    asked = await party.ask("", author=JUN, reply_to=question)

    assert "replying to 민아: how do I undo a rebase?" in asked.prompt
    assert party.said() == ["ok"]


async def test_a_bot_that_pings_back_gets_no_second_round(party):
    await party.start()
    await party.ask()

    for _ in range(5):
        await party.say(TUNES, "@하루 your turn", reply_to=party.posts()[0])

    assert len(party.model.requests) == 1


async def test_thirty_calls_in_a_burst_share_two_answers(party):
    await party.start()
    go_on = asyncio.Event()
    party.model.script("reply", Say("one moment", hold=go_on), "for all of you")

    party.post(MINA, "하루야 0")
    await until(lambda: party.model.requests)
    for number in range(1, 30):
        party.post((MINA, JUN, ALEX)[number % 3], f"하루야 {number}")
    go_on.set()
    await party.settle()

    assert party.said() == ["one moment", "for all of you"]


async def test_one_member_gets_forty_answers_in_ten_minutes(party):
    await party.start({"conversation.maxRecentMessages": 2})
    for number in range(40):
        await party.ask(where=(GENERAL, GAMES)[number % 2])

    one_too_many = await party.say(MINA, "@하루 again")
    assert len(party.chat.posts) == 40
    assert party.outcome(one_too_many).cause is Cause.MEMBER_LIMIT

    await party.ask(author=JUN)
    party.clock.skip(600)
    await party.ask()
    assert len(party.chat.posts) == 42


async def test_an_allowlist_includes_threads_and_stores_nothing_else(party):
    await party.start({"discord.allowedChannelIds": [GENERAL]})
    thread = party.open_thread("plans")

    await party.say(MINA, "@하루 plum-4471", where=GAMES)
    await party.ask(where=thread)

    assert (party.said(thread), party.said(GAMES)) == (["ok"], [])
    assert party.files_containing("plum-4471") == set()


async def test_a_server_outside_the_allowlist_gets_no_answer_and_no_workspace(party):
    await party.start({"discord.allowedGuildIds": [OTHER_GUILD]})

    await party.say(MINA, "@하루 hi")
    await party.say(MINA, "@하루 hi", where=ELSEWHERE)

    assert (party.said(), party.said(ELSEWHERE)) == ([], ["ok"])
    assert not party.workspace.exists()


async def test_a_proxied_call_is_answered_once_as_its_member(party):
    await party.start({"conversation.notEngaged.directTriggerDebounceMs": [60_000, 60_000]})

    original = party.post(MINA, "L: 하루야 안녕 @하루")
    repost = party.post(PERSONA, "하루야 안녕 @하루", by_webhook=True)
    party.delete(original)
    await party.settle(skipping=10)

    [asked] = party.model.asked("reply")
    assert "u3001 Luna: 하루야 안녕" in asked.prompt and "L: " not in asked.prompt
    assert party.outcome(repost).cause is Cause.CALLED
    assert party.said() == ["ok"]


async def test_a_proxy_that_comes_after_the_answer_gets_no_second_one(party):
    await party.start()
    original = await party.say(MINA, "하루야 안녕")

    party.delete(original)
    await party.say(PERSONA, "하루야 안녕", by_webhook=True)

    assert party.said() == ["ok"]


async def test_any_other_webhook_is_only_context(party):
    await party.start()

    await party.say(PERSONA, "하루야 build 512 failed", by_webhook=True)

    assert party.said() == []
    assert "Luna [bot]: 하루야 build 512 failed" in (await party.ask()).prompt


async def test_a_repeated_event_is_answered_once(party):
    await party.start()
    call = await party.say(MINA, "@하루 hi")

    party.bot.hear(Posted(replace(call)))
    await party.settle()

    assert party.said() == ["ok"]


async def test_the_reply_arrow_is_used_only_when_someone_spoke_in_between(party):
    await party.start({"streaming.enabled": False})
    await party.ask()
    go_on = asyncio.Event()
    party.model.script("reply", Say("at six", hold=go_on))

    call = party.post(MINA, "@하루 when?")
    await until(lambda: len(party.model.asked("reply")) == 2)
    party.post(JUN, "lunch anyone")
    go_on.set()
    await party.settle()

    assert [post.reply_to for post in party.chat.posts] == [None, call.id]


async def test_a_channel_that_refuses_posts_stops_no_other(party):
    await party.start()
    party.chat.fail("send", Forbidden("Send Messages"))

    refused = await party.say(MINA, "@하루 hi")
    await party.ask(where=GAMES)

    assert party.outcome(refused).cause is Cause.NO_PERMISSION
    assert (party.said(), party.said(GAMES)) == ([], ["ok"])


async def test_no_request_is_paid_for_where_it_cannot_post(party):
    await party.start()
    party.chat.denied[GENERAL] = "Send Messages"

    await party.say(MINA, "@하루 hi")

    assert party.model.requests == []
