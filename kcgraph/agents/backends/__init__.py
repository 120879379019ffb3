"""One module for each way of answering a prompt."""
