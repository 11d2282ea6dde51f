"""Enough of Slicer's application to run both modules on real MRML (slicer-core) and real Qt.

Stood in for: the application object, the module manager, the mouse, three CTK widgets and one qMRML
widget, Slicer's base classes, and PythonQt, by a strict adapter over PySide6. Nothing is drawn.
"""
