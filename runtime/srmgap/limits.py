"""The least and the most that srmgap takes as input."""

MIN_SIDE = 32  # two cells
MAX_PIXELS = 178_956_970  # where Pillow refuses
MAX_VIDEO_PIXELS = 40_000_000  # a frame: 8K is 35 MP
MAX_FETCHED_BYTES = 4 << 30  # of a file from a URL or a pipe, which is copied to disk
MAX_ATTACHMENT_BYTES = 512 << 20  # of a file attached to a PDF, which is unpacked in memory
MAX_PLAYLIST_BYTES = 32 << 20  # of HLS: a week of two-second segments
MAX_SEGMENT_BYTES = 512 << 20  # of HLS, which is held in memory
MAX_PAGES = 1000  # in one picture file or PDF
MAX_TOTAL_PIXELS = 5_000_000_000  # over all its pages: 570 A4 scans at 300 dpi
