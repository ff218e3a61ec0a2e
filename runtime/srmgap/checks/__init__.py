"""The checks: each looks at a frame for one kind of evidence."""
