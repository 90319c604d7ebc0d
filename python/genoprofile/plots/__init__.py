"""Frames in, figure out. Import these modules inside `.plot()`: matplotlib is slow to load."""
