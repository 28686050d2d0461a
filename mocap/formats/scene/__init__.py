"""A scene's folder: where its files are, and its settings, skeleton, timestamps and corrections."""
