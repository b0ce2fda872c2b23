"""A stranger's template reaches nothing, and always ends."""

import tracemalloc

import numpy as np
import pytest

import kerastok
from kerastok import limits
from tests.chat.support import codec, say
from tests.chat.templates import chatml

HUGE = "10**11"
BIG = "{% set big = 'ab ' * 1300000 %}"


def repeated(step, start, after=""):
    loop = f"{{% for _ in range(100000) %}}{step}{{% endfor %}}"
    return f"{{% set ns = namespace(x={start}) %}}{loop}{after}"


def twice(body):
    return "{% for _ in range(99999) %}" * 2 + body + "{% endfor %}" * 2


TOO_LARGE = [
    *(
        f"{{{{ {expression} }}}}"
        for expression in [
            *[f"range({HUGE})", "range(0, 2**70, 2**61 - 1)", "9 ** (9 ** 99)", "2 ** 5000"],
            *[f"'a' * {HUGE}", f"{HUGE} * ['a']", "[['a' * 9999] * 9999] * 9999"],
            *(f"'a'.{name}({HUGE})" for name in ["center", "ljust", "rjust", "zfill"]),
            *(f"'a' | {name}({HUGE}) | list" for name in ["center", "indent", "slice"]),
            *["'a' | center(99999999999)", f"['a'] | map('center', {HUGE}) | list"],
            *[f"[1] | batch({HUGE}, 0) | list", f"1 | round(-{HUGE})", f"'\t'.expandtabs({HUGE})"],
            *[f"[[1]] | tojson(indent={HUGE})", f"('a' | safe).center({HUGE})"],
            *["'%99999999999s' % 1", f"'%*s' % ({HUGE}, 1)", "'%(a)99999999999s' % {'a': 1}"],
            *[
                "'%.99999999999f' | format(1)",
                "'%99999999999s' is odd",
                "strftime_now('%c' * 9999)",
            ],
            *["'{:99999999999}'.format(1)", "'{:{}{}}'.format(1, 999999, 999999)"],
            "'{a:99999999999}'.format_map({'a': 1})",
        ]
    ),
    *(
        f"{BIG}{{{{ {expression} }}}}"
        for expression in [
            *[
                "big.replace('', big)",
                "big | replace('a', big)",
                "big.join(big)",
                "big | join(big)",
            ],
            *["big.translate({97: big})", "big | wordwrap(1)", "big.strip(big)", "big.rfind(big)"],
            *["big ~ big", "[big, big]", "dict.fromkeys(range(9999), big)", "big | list"],
            *["range(9999) | map(attribute='x', default=big) | list", "cycler(big, big).items"],
            *["[(big | safe).upper] * 9999", "[{1: big}.values().mapping] * 9999"],
            "('{0.x}' * 9999).format(namespace(x=big))",
            "range(99999) | map('string') | map(attribute='0.' * 99999) | list",
            "range(99999) | batch(1) | sum(start=[])",
            "range(9999) | list | tojson(separators=(big, ''))",
        ]
    ),
    *(
        repeated(f"{{% set ns.x = {step} %}}", start)
        for step, start in [
            *[("ns.x + ns.x", "'a'"), ("ns.x ~ ns.x", "'a'"), ("ns.x * ns.x", "3")],
            *[("ns.x + ns.x", "[1]"), ("[ns.x, ns.x]", "1"), ("{1: ns.x, 2: ns.x}", "1")],
            *[("(ns.x,)", "1"), ("ns.x | tojson", "'a'"), ("'%s%s' % (ns.x, ns.x)", "'a'")],
        ]
    ),
    repeated("{% set y %}{{ ns.x }}{{ ns.x }}{% endset %}{% set ns.x = y %}", "'a'"),
    "{% macro f(x) %}{{ f(x + x) }}{% endmacro %}{{ f('a') }}",
    "{% macro f() %}{{ f(varargs, varargs) }}{% endmacro %}{{ f() }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    "{% block a %}{{ self.a() }}{% endblock %}",
    twice("a" * 10_000),
    BIG + twice("{{ big }}"),
]
TOO_SLOW = [
    twice(""),
    twice("a"),
    twice("{% for _ in range(99999) if false %}{% endfor %}"),
    "{% macro f(n) %}{{ (f(n - 1) + f(n - 1)) if n }}{% endmacro %}{{ f(99) }}",
    BIG + "{{ 'abc' in big }}" * 500,
    BIG + "{{ range(99999) | map('string') | select('in', big) | list }}",
    repeated("{% set ns.x = ns.x | select %}", "range(1, 999)"),
]


def run(template, chat=None, **variables):
    rows = codec().encode_chat(chat or say("a"), chat_template=template, **variables)
    return codec().detokenize(rows["token_ids"])


@pytest.mark.parametrize("template", TOO_LARGE, ids=range(len(TOO_LARGE)))
def test_what_grows_without_end_is_stopped_for_its_size(template):
    with pytest.raises(kerastok.TokenizerError, match=r"stopped at a limit: (?!it is still)"):
        run(template)


@pytest.mark.thorough
def test_it_is_stopped_before_it_takes_memory():
    tracemalloc.start()
    try:
        for template in TOO_LARGE:
            with pytest.raises(kerastok.TokenizerError):
                run(template)
            assert tracemalloc.get_traced_memory()[1] < 300 << 20, template[-200:]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("template", TOO_SLOW, ids=range(len(TOO_SLOW)))
def test_what_runs_without_end_is_stopped(template, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHAT_SECONDS", 0.02)
    with pytest.raises(kerastok.TokenizerError, match="still running"):
        run(template)


def test_a_long_conversation_is_not_stopped():
    gathers = (
        "{% set ns = namespace(all=[], text='') %}{% for m in messages %}"
        "{% set ns.all = ns.all + [m] %}{% set ns.text = ns.text + m.content %}"
        "{% endfor %}{{ ns.all | length }} {{ ns.text | length }}"
    )
    assert run(gathers, say(*["tea " * 125] * 1200, roles=["user"])) == "1200 600000"
    assert run("{{ messages | tojson | length }}", say("\0" * 10**6)) == "6000033"


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "messages[0].__class__.__name__",
        "(messages | attr('__class__')).mro()",
        "'{0.__class__.__name__}'.format(messages)",
        "('{0.__class__.__name__}' | attr('format'))(messages)",
        "raise_exception.__globals__.keys()",
        "namespace.__init__.__globals__",
        "namespace(__html__=1)",
        "namespace()._Namespace__attrs.keys()",
        "messages.append(1)",
        "messages[0].update(a=1)",
        "messages[0].pop('role')",
        "dict.update(messages[0], a=1)",
        "[1] | map('0made', 1) | list",
        "'a'.encode().center(99999999999)",
        "array.tofile('written')",
    ],
)
def test_a_template_reaches_no_python(expression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chat = say("a")
    with pytest.raises(ValueError, match="The chat template fails"):
        run(f"{{{{ {expression} }}}}", chat, array=np.zeros(1))
    assert chat == say("a") and not list(tmp_path.iterdir())


@pytest.mark.parametrize("tag", ["include", "extends"])
def test_a_template_reads_no_file(tag):
    with pytest.raises(ValueError, match="no loader"):
        run(f"{{% {tag} {__file__!r} %}}")


@pytest.mark.parametrize(
    "template",
    ["{% for %}", "{{ 1 | nothing }}", "{% break %}", "{{ " + "(" * 9999 + " }}", "{{ 0meter }}"],
    ids=range(5),
)
def test_a_damaged_template_is_named(template):
    with pytest.raises(kerastok.TokenizerError, match="not valid Jinja"):
        run(template)


def test_a_templates_own_message_is_quoted():
    with pytest.raises(ValueError, match=r"refuses the conversation: '\\x1bNo <s>'") as caught:
        codec().encode_chat([say("a")], chat_template=chatml("raise_exception('\x1bNo <s>')"))
    assert caught.value.__notes__ == ["This is conversation 0 of the batch."]
