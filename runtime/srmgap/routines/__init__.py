"""The arithmetic that Python and the C library share, each piece written once.

A routine is plain Python on numbers, flat arrays and records. The build translates it to C
(`srmgap_export.cpu.translation`), so these modules import no numpy and keep to that subset.
"""
