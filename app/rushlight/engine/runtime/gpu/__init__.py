"""A method of a `.pte`, translated to MLX. Reading and rewriting it need no MLX; running does."""
