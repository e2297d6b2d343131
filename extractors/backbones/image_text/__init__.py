"""Backbones that embed frames and text in one space: SigLIP and CLIP."""
