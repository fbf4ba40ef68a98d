"""The leastwise command."""
