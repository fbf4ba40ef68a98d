"""The version of Leastwise."""

VERSION = "0.1.0"
