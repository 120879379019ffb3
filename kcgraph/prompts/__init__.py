"""The text of the prompts."""
