"""Writing HDF5."""

from mocap.formats.hdf5 import NewH5File, creating_h5

__all__ = ["NewH5File", "creating_h5"]
