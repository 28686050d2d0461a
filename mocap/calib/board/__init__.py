"""Extrinsics from a chessboard or ChArUco board that is waved before the cameras."""
