"""Each module is a suite: its docstring is its heading, and `jobs(folder)` yields its jobs."""
