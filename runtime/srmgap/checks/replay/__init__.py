"""Finding a stretch of video that repeats an earlier one."""
