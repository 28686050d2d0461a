"""Reading HDF5. It stands apart from `files` because h5py is slow to import."""

from mocap.formats.hdf5_reading import NUMBERS, checked_dataset, open_hdf5

__all__ = ["NUMBERS", "checked_dataset", "open_hdf5"]
