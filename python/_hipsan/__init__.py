"""What hipsan does inside the program's Python. Only the `hipsan` package is for users."""
