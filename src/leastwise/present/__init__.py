"""Text, tables, plots and reports. No statistics is computed here."""
