"""Files, text and threads. Nothing here knows about pictures."""
