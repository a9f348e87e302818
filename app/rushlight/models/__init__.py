"""The catalogue, downloads and installed models. Start at `library.ModelLibrary`."""
