"""What stories about compaction and Dream share."""

import asyncio
import json

from become_human.memory.notes import notes_in
from standins.party import GENERAL, MINA


def changes(*add, retire=(), skills=()):
    """A Dream's answer."""
    return json.dumps({"add": add, "retire": retire, "skills": skills})


def fact(note, *evidence, to="memory", of=None):
    where = {"to": "profile", "member": of.id} if of else {"to": to}
    return where | {"note": note, "evidence": [message.id for message in evidence]}


def notes(party, path="memory/MEMORY.md"):
    file = party.workspace / path
    return notes_in(file.read_text("utf-8-sig")) if file.exists() else []


def texts(party, path="memory/MEMORY.md"):
    return [note.text for note in notes(party, path)]


def lines(party, name):
    file = party.workspace / "memory" / name
    return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []


async def chatter(party, count, *, where=GENERAL, word="line"):
    said = [party.post(MINA, f"{word} {number}.", where=where) for number in range(count)]
    await party.settle()
    return said


async def later(party, seconds):
    """Lets time pass, and whatever falls due run."""
    for step in (0, seconds):
        party.clock.skip(step)
        for _ in range(5):  # For a timer to start, or to wake and start its work.
            await asyncio.sleep(0)
    await party.settle()


async def dream(party, *answers, **asking):
    if answers:
        party.model.script("dream", *answers)
    return await party.command(MINA, "dream", admin=True, **asking)
