"""Keeps other people's text from steering the terminal."""


def printable(text: str) -> str:
    """Spell out escape sequences, line breaks and other control characters."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
