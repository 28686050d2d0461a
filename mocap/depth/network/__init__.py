"""One YOLOv3, for people and for joints."""
