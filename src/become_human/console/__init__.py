"""The console front: pages on loopback that show the owner what the bot does, and a room to try it in."""
