"""The C3D backbone, and its fast convolutions for CPUs."""
