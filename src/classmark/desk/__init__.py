"""A journal's submission desk: topic and reviewer suggestions, and retraining, without HTTP."""
