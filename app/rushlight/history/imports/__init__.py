"""Reading the chats that other programs, and Rushlight, have saved."""
