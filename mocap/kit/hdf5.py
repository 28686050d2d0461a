"""HDF5. It stands apart from `files` because h5py is slow to import."""

from mocap.formats.hdf5 import NewH5File, creating_h5
from mocap.formats.hdf5_reading import NUMBERS, checked_dataset, open_hdf5

__all__ = ["NUMBERS", "NewH5File", "checked_dataset", "creating_h5", "open_hdf5"]
