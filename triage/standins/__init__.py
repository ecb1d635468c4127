"""Models that stand in for one that was not posted: rebuilt from a log, or taken from the probe library."""
