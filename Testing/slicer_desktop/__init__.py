"""Running the panels' tests inside the Slicer application, with Qt's own mouse and key events."""
