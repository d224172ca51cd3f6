"""A chat room on the real core, in a scratch home. What it spends is recorded in the real one."""
