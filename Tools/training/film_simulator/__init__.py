"""Simulated dust disease on real radiographs, for training the networks of PneumoCAD."""
