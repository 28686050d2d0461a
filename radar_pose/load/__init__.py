"""From folders to a `Recording`, and to scenes with their cameras' poses."""
