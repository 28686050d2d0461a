"""The radar's extrinsics and clock offset, from a walking person whom both it and the cameras see."""
