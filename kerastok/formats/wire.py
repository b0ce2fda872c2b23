"""The integers and strings that Protocol Buffers and postcard both build on."""

from kerastok.errors import TokenizerError


def damaged(kind: str, cause: str) -> TokenizerError:
    return TokenizerError(f"The {kind} is damaged: {cause}. Get a new copy of it.")


class Cursor:
    r"""Reads `data` from the left. `kind` names the format in errors.

    >>> cursor = Cursor(b"\xac\x02\x03tea", "example")
    >>> cursor.varint(), cursor.text(), cursor.at_end()
    (300, 'tea', True)
    """

    def __init__(self, data: bytes, kind: str, position: int = 0) -> None:
        self.data = data
        self.kind = kind
        self.position = position

    def damaged(self, cause: str) -> TokenizerError:
        return damaged(self.kind, cause)

    def at_end(self) -> bool:
        return self.position >= len(self.data)

    def take(self, size: int) -> bytes:
        start = self.position
        self.position += size
        if self.position > len(self.data):
            raise self.damaged("it is cut short, in the middle of a value")
        return self.data[start : self.position]

    def varint(self) -> int:
        value = shift = 0
        for byte in self.data[self.position : self.position + 10]:
            self.position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7
        raise self.damaged("it is cut short, or has a number that doesn't end")

    def sized(self) -> bytes:
        return self.take(self.varint())

    def text(self) -> str:
        return self.decode(self.sized())

    def decode(self, data: bytes) -> str:
        return self.decode_each([data])[0]

    def decode_each(self, strings: list[bytes]) -> list[str]:
        try:
            return list(map(bytes.decode, strings))
        except UnicodeDecodeError as error:
            raise self.damaged(f"the text {error.object[:40]!r} is not UTF-8") from None
