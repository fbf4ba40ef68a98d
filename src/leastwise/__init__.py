"""Linear regression: any table, any size, every digit."""
