"""Finding the lungs: orientation, segmentation, the six zones and the technical check."""
