"""Answers in forms that people take away: tables, exports, clips and pictures."""
