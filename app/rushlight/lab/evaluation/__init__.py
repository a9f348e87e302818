"""How good a model is: perplexity, KL against a reference, and accuracy on a labelled set."""
