"""Conversations to token ids, by a model's own template. docs/chat.md is the manual.

conversations   makes what users pass plain data
sandbox         runs a stranger's Jinja source
meter, guards   stop it at a limit, and rewrite it so that they can
marks, marking  tell its special tokens from a message's, and rewrite it so that they can
template        renders a conversation as marked text
turns           finds the assistant's turns in that text
encoder         tokenizes it into rows
"""

from kerastok.core.chat.encoder import ChatEncoder

__all__ = ["ChatEncoder"]
