"""What a file says of its own making, in a C2PA manifest or in IPTC's digital source type."""
