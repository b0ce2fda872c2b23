"""The split patterns of published tokenizers."""

GPT2 = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"

BOTH = {
    "gpt2": GPT2,
    "p50k": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "o200k": rf"{LEAD}{UPPER}*{LOWER}+{CONTRACTIONS}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTIONS}?"
    rf"|\p{{N}}{{1,3}}|{SYMBOLS}[\r\n/]*|{SPACES}",
    "llama3": rf"{CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{SYMBOLS}[\r\n]*|{SPACES}",
    "qwen": rf"{CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}|{SYMBOLS}[\r\n]*|{SPACES}",
    "tekken": rf"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*|\p{{N}}|{SYMBOLS}[\r\n/]*|{SPACES}",
    "kimi": rf"[\p{{Han}}]+|{LEAD}[{UPPER[1:-1]}&&[^\p{{Han}}]]*[{LOWER[1:-1]}&&[^\p{{Han}}]]+"
    rf"{CONTRACTIONS}?|\p{{N}}{{1,3}}|{SYMBOLS}[\r\n]*|{SPACES}",
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d"
    r"|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    "deepseek_cjk": "[一-龥぀-ゟ゠-ヿ]+",
    "deepseek_punctuation": r"\s?[!-/:-~！-／：-～‘-‟　-。]+",
    "deepseek_trailing": r"\s+$",
    "deepseek_v3": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    r"|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + SPACES,
    "bloom": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "thousands": r"\d{1,3}(?=(?:\d{3})*\b)",
    "words": r"\w+|[^\w\s]+",
    "spaces": " {2,}",
    "strip": r"\A\s+|\s+\z",
}
