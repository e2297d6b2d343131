"""Atomic file writes, HDF5 files and downloads."""
