"""What every compiled kernel stands on: Numba's settings, SIMD, and 3D vector arithmetic."""
