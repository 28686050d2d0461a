"""Helpers that know nothing of cameras or people: arrays, atomic files, provenance, processes."""
