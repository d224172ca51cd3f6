import asyncio
import json
from zipfile import ZipFile

import pytest

from become_human.cli.erase import erase
from become_human.cli.export import export
from become_human.core.errors import Refusal
from become_human.store.locks import hold_shards
from standins import legacy
from standins.party import ELSEWHERE, GUILD, JUN, MINA, MODS, OTHER_GUILD
from standins.upkeep import changes, dream, fact


async def test_a_members_export_has_their_words_as_they_stand_and_no_private_talk(party, tmp_path):
    await party.start()
    said = party.edit(await party.say(MINA, "I plya 첼로"), "I play 첼로")
    party.delete(await party.say(MINA, "never mind"))
    await dream(party, changes(fact("Plays 첼로", said, of=MINA)))
    gossip = await party.say(JUN, "a keyboard for @민아", where=MODS, mentions=(MINA,))
    await dream(party, changes(fact("민아 gets a keyboard", gossip)))
    assert party.files_containing("gets a keyboard")
    await party.say(MINA, "on the trail", where=ELSEWHERE)

    export(tmp_path / "mina.zip", member=MINA.id, home=party.home.root)

    with ZipFile(tmp_path / "mina.zip") as bundle:
        here, there = (json.loads(bundle.read(f"{each}/member.json")) for each in (GUILD, OTHER_GUILD))
    assert [each["text"] for each in here["messages"] + there["messages"]] == ["I play 첼로", "on the trail"]
    assert [each["text"] for each in here["notes"]] == ["Plays 첼로"]


async def test_a_server_that_is_exported_and_erased_comes_back_from_its_export(party, tmp_path):
    await party.start()
    await party.say(MINA, "my locker is plum4471")
    await party.command(JUN, "optout")
    export(tmp_path / "study.zip", server=GUILD, home=party.home.root)
    await party.stop()

    erase(server=GUILD, yes=True, home=party.home.root)

    assert party.files_containing("plum4471") == set() and party.home.guild(OTHER_GUILD).exists()
    with ZipFile(tmp_path / "study.zip") as bundle:
        bundle.extractall(party.home.root / "guilds")
    await party.start()
    assert "plum4471" in (await party.ask()).prompt
    assert party.server.records.state.consent.is_out(JUN.id)


async def test_a_member_is_erased_from_a_home_that_only_the_old_bot_has_used(party):
    legacy.old_workspace(party)

    await asyncio.to_thread(erase, member=MINA.id, yes=True, home=party.home.root)

    assert party.files_containing("Daegu") == party.files_containing("cello") == set()
    assert "events.jsonl" in party.files_containing(legacy.PRIVATE)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"yes": True}, "Give --member"),
        ({"server": "../..", "yes": True}, f"There is: {GUILD}"),
        ({"member": "../..", "yes": True}, "takes an id"),
        ({"member": "", "server": GUILD, "yes": True}, "takes an id"),
        ({"server": GUILD}, "--yes"),
    ],
)
def test_erase_refuses_what_is_unclear(party, arguments, cause):
    legacy.old_workspace(party)

    with pytest.raises(Refusal, match=cause):
        erase(**arguments, home=party.home.root)

    assert party.files_containing("cello")


def test_erase_refuses_while_the_bot_runs(party):
    legacy.old_workspace(party)

    with hold_shards(party.home, None, None), pytest.raises(Refusal, match="Stop it first"):
        erase(server=GUILD, yes=True, home=party.home.root)
