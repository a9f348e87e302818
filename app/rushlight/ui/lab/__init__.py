"""The lab's pages. The window imports them when one is first opened."""
