"""What the bot knows, and where it may repeat it."""
