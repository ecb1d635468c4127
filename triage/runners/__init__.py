"""Running things: the runner protocol, the simulator, and the confined processes behind it."""
