"""The maths: arrays in, arrays out. Nothing here knows Django or a shop's keys."""
