"""Runs the effects that the turn machine asks for, behind any front."""
