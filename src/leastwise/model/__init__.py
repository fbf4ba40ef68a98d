"""The immutable result: prediction, inference, diagnostics and the saved form."""
