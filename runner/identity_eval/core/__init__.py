"""The vocabulary that every other package uses, with errors, files and text."""
