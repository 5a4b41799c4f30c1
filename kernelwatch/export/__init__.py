"""Results in other tools' formats. Each source gives `Run`s, and each format takes them."""
