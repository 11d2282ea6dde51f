"""Following a workforce: the films of each worker, and their final readings."""
