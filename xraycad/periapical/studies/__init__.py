"""Studies of many lesions that need no model: their outcomes, and the reliability of readers."""
