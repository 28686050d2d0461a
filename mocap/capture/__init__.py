"""Recording: nodes that own a camera or a radar, and the command that starts them together and collects."""
