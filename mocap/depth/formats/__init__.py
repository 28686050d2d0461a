"""Files of depth frames. Their units and axes end here."""
