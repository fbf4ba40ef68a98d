"""Each module is a suite: the first line of its docstring is its heading, and `jobs(folder)` yields its jobs."""
