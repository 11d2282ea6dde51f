"""What the two panels share. Only this part of `scene` uses Qt."""
