"""Trained models: checkpoints, settings and presets."""
