"""Raw radar captures of people in a room. Accuracy on them says nothing about accuracy on real ones."""
