"""`python -m become_human`, the same as the `become-human` command."""

from become_human.cli import main

main()
