"""The radar's placement and clock, from a person whom both it and the cameras see."""
