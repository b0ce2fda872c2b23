"""The errors that kerastok raises for a tokenizer it can't use."""


class TokenizerError(ValueError):
    """A tokenizer file, vocabulary or config is damaged, inconsistent or past a limit."""


class UnsupportedError(TokenizerError):
    """A valid tokenizer uses a component whose ids kerastok can't reproduce exactly."""
