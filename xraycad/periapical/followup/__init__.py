"""Finding a lesion again in a later scan, and measuring its change of volume."""
