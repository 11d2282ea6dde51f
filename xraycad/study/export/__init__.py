"""Results for other systems: a PACS, a planning system or a printer."""
