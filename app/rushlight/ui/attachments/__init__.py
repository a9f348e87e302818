"""Pictures, clips and text files in the composer and the transcript."""
