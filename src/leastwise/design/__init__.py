"""Terms and a batch to a block of dense columns and category codes."""
