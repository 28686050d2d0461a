"""One file for each format. Quirks, units and axes end here."""
