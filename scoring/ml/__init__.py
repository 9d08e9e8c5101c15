"""The maths: frames and arrays in, plain data out. Nothing here imports Django.

A frame of readings has `device`, `time` and a column per channel. A frame of life events has
`device`, `time`, `kind` (failure, repair or renewal) and `mode`.

Scoring needs only NumPy and pandas. The modules that fit models import the heavier libraries.
"""
