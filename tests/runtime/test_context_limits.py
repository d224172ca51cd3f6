"""The `context` keys that decide how much goes into a request."""

import pytest

from standins.party import JUN, MINA
from standins.upkeep import chatter


async def test_the_output_reserve_is_the_limit_that_the_model_is_given(party):
    await party.start({"context.outputReserveTokens": 777})

    assert (await party.ask()).body["max_tokens"] == 777


async def test_a_larger_safety_buffer_leaves_less_of_the_chat(party):
    await party.start({"llm.contextWindow": 12_000, "context.safetyBufferTokens": 0})
    for _ in range(60):
        party.post(JUN, "가나다라 " * 40)
    without = (await party.ask()).prompt.count("가나다라")

    await party.start({"context.safetyBufferTokens": 1500})

    assert 0 < (await party.ask()).prompt.count("가나다라") < without


@pytest.mark.parametrize("limit", [{"maxArchiveSummariesInContext": 1}, {"maxArchiveSummaryChars": 50}])
async def test_the_newest_summaries_are_the_ones_that_stay(party, limit):
    await party.start({"conversation.maxRecentMessages": 2, "memory.dream.enabled": False})
    for summary in "They met at the lake.", "They left for the hills.":
        party.model.script("compact", summary)
        await chatter(party, 4)
        await party.command(MINA, "compact", admin=True)
    assert "the lake" in (await party.ask()).prompt

    await party.start({"context": limit})

    prompt = (await party.ask()).prompt
    assert "the hills" in prompt and "the lake" not in prompt
