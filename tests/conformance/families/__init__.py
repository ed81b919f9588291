"""One module for each family of ops. The generator finds them by itself."""
