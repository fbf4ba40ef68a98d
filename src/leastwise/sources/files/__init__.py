"""Files, as people really save them, to batches."""
