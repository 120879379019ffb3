"""The kinds of file that users bring. Each reader gives a table's answers, or None if it is another kind."""
