"""What a caller can ask for, as small objects that check themselves."""
