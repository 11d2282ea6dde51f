"""What readers report: ILO classifications, GBZ stages, and the sheets that hold them."""
