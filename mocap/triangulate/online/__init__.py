"""The online method."""
