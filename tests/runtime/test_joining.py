"""Speaking unasked: the model's verdict, read with care and carried out."""

import json

import pytest

from become_human.core.outcomes import Cause
from standins.model import Say
from standins.party import JUN, MINA, verdict

AMBIENT = {
    "conversation.notEngaged.ambientEngagementEnabled": True,
    "conversation.notEngaged.ambientDecisionCooldownMs": 0,
    "conversation.notEngaged.openQuestionWaitMs": [0, 0],
}
QUESTION = "does anyone know how to undo a rebase?"
REPLY = {"action": "reply", "confidence": 0.9, "reason": "An open question.", "targetMessageIds": ["m1"]}


@pytest.mark.parametrize(
    "written",
    [
        json.dumps(REPLY, indent=2),
        f"```json\n{json.dumps(REPLY)}\n```",
        f"Let me think {{about}} it.\nMy decision:\n{json.dumps(REPLY)}\nDone.",
        f"maybe {verdict('silent')}?</think>{json.dumps(REPLY | {'action': 'Reply'})}",
    ],
)
async def test_a_decision_is_read_however_it_is_dressed(party, written):
    await party.start(AMBIENT)
    party.model.script("decide", written)

    await party.say(MINA, QUESTION)

    assert party.said() == ["ok"]


@pytest.mark.parametrize("answer", ["I think I should reply.", '{"action": "dance"}', Say(status=429)])
async def test_a_failed_decision_is_an_error_and_posts_nothing(party, answer):
    await party.start(AMBIENT)
    party.model.script("decide", answer)

    question = party.post(MINA, QUESTION)
    await party.settle(skipping=0.2)

    assert party.outcome(question).cause is Cause.ERROR
    assert party.said() == []


async def test_the_decision_is_made_with_the_group_file_as_it_is_now(party):
    await party.start(AMBIENT)
    (party.workspace / "GROUP.md").write_text("<!-- a hint -->\nOnly answer questions about git.", "utf-8")

    await party.say(MINA, QUESTION)

    [asked] = party.model.asked("decide")
    assert "<group>\nOnly answer questions about git.\n</group>" in asked.prompt


async def test_a_reaction_goes_on_the_message_that_the_handle_names(party):
    await party.start()
    await party.ask()
    party.model.script("decide", verdict("react", "m3", emoji="🎉"))

    news = party.post(MINA, "덕분에 합격했어!")
    party.post(JUN, "축하해")
    await party.settle()

    assert party.chat.reactions == [(news.id, "🎉")]
    assert party.said() == ["ok"]


async def test_second_thoughts_post_nothing_even_in_pieces(party):
    await party.start()
    await party.ask()
    party.model.script("decide", verdict("reply"))
    party.model.script("reply", Say(chunks=["[[sil", "ent]]"]))

    await party.say(MINA, "and then what?")

    assert len(party.model.asked("reply")) == 2
    assert party.chat.ever_shown == ["ok"]


async def test_the_hourly_limit_survives_a_restart(party):
    await party.start(AMBIENT | {"conversation.notEngaged.ambientMaxPerHour": 1})
    party.model.script("decide", verdict("reply"))
    await party.say(MINA, QUESTION)

    party.clock.skip(1800)
    await party.start()
    await party.say(JUN, "does anyone know a good tiling window manager?")
    assert party.said() == ["ok"]

    party.clock.skip(1900)
    await party.say(JUN, "does anyone know a good terminal?")
    assert party.said() == ["ok", "ok"]
