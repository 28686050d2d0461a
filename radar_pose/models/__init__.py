"""The networks, and the recipes that they are trained by."""
