"""Sizes past which input is refused. docs/limits.md lists them for users."""

MAX_TEXT_BYTES = 1 << 30  # offsets are int32
MAX_FILE_BYTES = 256 << 20
MAX_DECOMPRESSED_BYTES = 256 << 20
MAX_VOCABULARY_SIZE = 2_000_000  # the kernel packs a pair of ids and its rank into 64 bits
MAX_MERGES = 4_000_000
MAX_TOKEN_BYTES = 4096
MAX_STEPS = 64
MAX_GROWTH = 100_000  # how many times longer the steps could, at worst, make a text
MAX_PATTERN_LENGTH = 16_384
MAX_AUTOMATON_STATES = 127  # the kernel keeps a state in seven bits
MAX_AUTOMATON_CLASSES = 128
MAX_CHARSMAP_KEY_BYTES = 64
MAX_TEMPLATE_LENGTH = 256
MAX_CHAT_TEMPLATE_BYTES = 1 << 20
MAX_CHAT_TEXT = 4_000_000  # characters in one value of a running template, beyond its input's share
MAX_CHAT_SECONDS = 1  # of processor time for a conversation, beyond its input's share
MAX_CHAT_NUMBER_BITS = 4096
MAX_CHARSMAP_BYTES = 2 << 20
MAX_EXPORT_BYTES = 1 << 20  # export_tflite's max_bytes, times its batch_size
MAX_EXPORT_BATCH = 1024
MAX_SEQUENCE_LENGTH = 1_000_000_000  # the kernel counts a row in int32
