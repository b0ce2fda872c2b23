"""Sizes past which input is refused. docs/limits.md lists them for users."""

MAX_TEXT_BYTES = 1 << 30  # offsets are int32
MAX_FILE_BYTES = 256 << 20
MAX_DECOMPRESSED_BYTES = 256 << 20
MAX_JSON_DEPTH = 64
MAX_VOCABULARY_SIZE = 1 << 21
MAX_MERGES = 1 << 22
MAX_TOKEN_BYTES = 4096
MAX_STEPS = 64
MAX_PATTERN_LENGTH = 16_384
MAX_AUTOMATON_STATES = 255  # the kernel keeps a state in one byte
MAX_CHARSMAP_KEY_BYTES = 64
