"""The random walker (Grady 2006) on arrays. Nothing in this package knows about lesions."""
