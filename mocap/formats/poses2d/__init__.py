"""Each detector's output, read into `Poses2D`. `read` recognises the format, and says how to add one."""
