"""When to speak: a pure machine for one channel. Time and chance are arguments."""
