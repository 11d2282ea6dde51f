"""Reading and editing study sheets, and writing tables, pages and result folders."""
