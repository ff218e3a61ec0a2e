"""Finding regions that are copies of each other, which the network cannot see."""
