"""Moments as a video editor's timeline.

OpenTimelineIO writes only its own format. In version 1.0 of its adapters, the FCPXML writer leaves the frame duration
empty at 30000/1001, the Final Cut 7 writer fails at 15 and 120 frames a second, and the edit list writer has one rate.
"""
