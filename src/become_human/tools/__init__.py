"""What the bot can do besides talk. Every tool sees the server through the View of its channel."""
