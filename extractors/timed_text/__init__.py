"""Words with their times, out of a video: subtitles, recognised speech, and text on screen."""
