"""Moments as a video editor's timeline.

OpenTimelineIO writes only its own format. Its adapters for the others fail on ordinary footage: see docs/exports.md.
"""
