"""The public calls. Each wires the layers below together and computes nothing itself."""
