"""Text to terms. Sees no data and never evaluates code."""
