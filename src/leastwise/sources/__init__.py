"""Anything to a re-readable stream of column batches."""
