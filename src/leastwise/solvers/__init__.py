"""One file a method: moments or an operator in, a solution out."""
