"""What helps to find out why something went wrong. None of it holds the text of a chat."""
