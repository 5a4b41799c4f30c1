"""The pages that `asv publish` writes. They open from disk and make no network request."""
