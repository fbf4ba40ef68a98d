"""The mergeable summary of the data that one pass makes."""
