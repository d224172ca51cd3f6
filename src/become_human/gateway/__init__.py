"""The Discord front. No other package imports discord.py."""
