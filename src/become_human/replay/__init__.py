"""The replay front: a log of past chat, run through the turn machine in virtual time."""
