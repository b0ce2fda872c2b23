"""Random patterns, and texts that they are likely to match."""

ATOMS = [*"aaabbbc sSk", r"\n", ".", "[ab]", "[^a]", "[bc]", r"\s", r"\S", r"\w", r"\W", r"\d"]
ANCHORS = ["^", "$", r"\A", r"\z", r"\b", r"\B", "(?<=a)", "(?<![ab])", r"(?<!\s)"]
QUANTIFIERS = ["?", "*", "+", "?", "*", "+", "{2}", "{1,2}", "{0,2}", "{2,}", "{,2}", "{1}", "{0}"]
GROUPS = ["(", "(?:", "(?:", "(?:", "(?>", "(?=", "(?!", "(?i:", "(?-i:"]
MEMBERS = [
    *"abskSK1^-&]~ſKé²ıİ",
    *["a-c", "A-Z", "r-t", "&&", r"\-", r"\]", r"\x41", r"\x{17f}", r"\u00e9", r"\n", r"\h"],
    *[r"\w", r"\W", r"\s", r"\S", r"\d", r"\D", r"\p{Lu}", r"\P{Lu}", r"\p{Ll}", r"\P{L}"],
    *["[:upper:]", "[:^lower:]", "[:punct:]", r"\p{^N}"],
]
LETTERS = "aaaabbbc  \n\nsSA1"
ODD_LETTERS = "abcskABSK1^-&]~ſKéÉ²ıİiIß \n\u200d:"


def pattern(random, depth=2):
    options = range(random.choice([1, 1, 2, 3]))
    return "|".join(
        "".join(_term(random, depth) for _ in range(random.choice([1, 1, 2, 2, 3])))
        for _ in options
    )


def _term(random, depth):
    kind = random.random()
    if kind < 0.1:
        return random.choice(ANCHORS)
    if kind < 0.4 and depth:
        term = random.choice(GROUPS) + pattern(random, depth - 1) + ")"
    else:
        term = random.choice(ATOMS)
    if random.random() < 0.45 and not term.startswith(("(?=", "(?!")):
        term += random.choice(QUANTIFIERS) + random.choice(["", "", "", "?", "+"])
    return term


def ambiguous_pattern(random):
    """Few letters and many quantifiers: the shapes that libraries like to optimize."""

    def term(depth):
        atom = random.choice(["a", "a", "a", "b", "[ab]"])
        if depth and random.random() < 0.25:
            atom = random.choice(["(", "(?:", "(?:"]) + options(depth - 1) + ")"
        sign = random.choice(["", "", "?", "*", "+", "+", "{1,2}", "{2,}", "{0,2}", "{2}"])
        return atom + sign + (random.choice(["", "", "", "", "?", "+"]) if sign else "")

    def terms(depth, least):
        return "".join(term(depth) for _ in range(random.randint(least, least + 2)))

    def options(depth):
        shared = term(depth) if random.random() < 0.3 else ""
        return "|".join(shared + terms(depth, 1) for _ in range(random.choice([1, 1, 2])))

    return options(random.choice([0, 1, 1, 2])) + random.choice(["", "", "(?!c)", "(?=b)", "$"])


def bracket(random, depth=2):
    members = (
        bracket(random, depth - 1) if depth and random.random() < 0.2 else random.choice(MEMBERS)
        for _ in range(random.randint(1, 4))
    )
    return random.choice(["[", "[", "[^"]) + "".join(members) + "]"


def class_pattern(random):
    body = bracket(random) if random.random() < 0.85 else random.choice(MEMBERS)
    return random.choice(["{}", "(?i:{})", "(?i){}"]).format(body)


def texts(random, letters=LETTERS, count=40):
    return ["".join(random.choices(letters, k=random.randint(1, 9))) for _ in range(count)]
