"""Templates that differ in kind, and how each writes the assistant's words, which are {}."""

PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"


def each(body, before="", after=PROMPT):
    return before + "{% for m in messages %}" + body + "{% endfor %}" + after


def chatml(content="m.content", before=""):
    return each("<|im_start|>{{ m.role }}\n{{ " + content + " }}<|im_end|>\n", before)


BUILDS_TOKENS = each(
    "{{ '<|' + m['role'] + '|>' + m.content + '<|end|>' }}",
    after="{{ '<|assistant|>' if add_generation_prompt else eos_token }}",
)
INSTRUCTIONS = each(
    "{% if m.role == 'user' %}[INST]{{ m.content }}[/INST]"
    "{% elif m.role == 'assistant' %}{{ m.content + eos_token }}"
    "{% else %}{{ raise_exception('No role ' ~ m.role) }}{% endif %}",
    "{{ bos_token }}",
    "",
)
PARTS = each(
    "<|im_start|>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{{ '<|image|>' if part.type == 'image' else part.text | trim }}"
    "{% endfor %}{% endif %}<|im_end|>\n"
)
TOOLS = each(
    "<|im_start|>{{ m.role }}\n{{ m.content }}{% for call in m.tool_calls %}"
    "{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}<|im_end|>\n",
    "{% if tools %}<|im_start|>system\n{{ tools | tojson(indent=2) }}{{ documents }}{{ note }}"
    "<|im_end|>\n{% endif %}",
)
THINKS = each(
    "<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' and loop.last %}"
    "<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.content.split('</think>')[-1] }}<|im_end|>\n",
    after=PROMPT + "{{ '<think></think>' if add_generation_prompt and quick }}",
)
TAGGED = each(
    "<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}<|im_end|>{% endgeneration %}{% else %}{{ m.content }}<|im_end|>{% endif %}."
)

CLEAR = {
    "chatml": (chatml(), "{}<|im_end|>"),
    "trims": (chatml("m.content | trim", "{{ bos_token }}"), "{}<|im_end|>"),
    "rewrites": (chatml("m.content.replace('X', '') | replace('\\r', '')"), "{}<|im_end|>"),
    "json": (chatml("m.content | tojson"), '"{}"<|im_end|>'),
    "parts": (PARTS, "{}<|im_end|>"),
    "tools": (TOOLS, "{}<|im_end|>"),
    "tagged": (TAGGED, "{}<|im_end|>"),
    "no system role": (INSTRUCTIONS, "{}</s>"),
    "builds tokens": (BUILDS_TOKENS, "{}<|end|>"),
    "builds tokens in text": (
        each(
            "<|{{ m.role }}|>\n{{ m.content }}</s>\n",
            after="{{ '<|assistant|>\n' if add_generation_prompt }}",
        ),
        "{}</s>",
    ),
    "formats tokens": (
        each(
            "{{ '<|%s|>' % m.role }}{{ '{}<|{}|>'.format(m.content, 'end') }}",
            after="{{ '<|assistant|>' * add_generation_prompt }}",
        ),
        "{}<|end|>",
    ),
    "looks tokens up": (
        each(
            "{{ heads[m.role] ~ m.content ~ eos_token }}",
            "{% set heads = {'user': '<|user|>', 'assistant': '<|assistant|>'} %}",
            "{{ heads.assistant if add_generation_prompt }}",
        ),
        "{}</s>",
    ),
    "macro": (
        each(
            "{{ turn(m) | trim }}",
            "{% macro turn(m) %} <|im_start|>{{ m.role }}\n{% generation %}{{ m.content }}"
            "{% endgeneration %}<|im_end|> {% endmacro %}",
        ),
        "{}<|im_end|>",
    ),
    "counts": (
        "{% for n in range(messages | length) %}<|im_start|>{{ messages[n].role }}\n"
        "{{ messages[n].content }}<|im_end|>\n{% endfor %}" + PROMPT,
        "{}<|im_end|>",
    ),
    "copies": (
        chatml(
            before="{% set messages = messages | map('items') | map('list') | list %}"
            "{% set ns = namespace(all=[]) %}{% for m in messages %}"
            "{% set ns.all = ns.all + [dict(m)] %}"
            "{% endfor %}{% set messages = ns.all %}"
        ),
        "{}<|im_end|>",
    ),
    "gathers": (
        each(
            "{% set ns.text = ns.text ~ '<|im_start|>' ~ m.role ~ '\n' "
            "~ m.content ~ '<|im_end|>' %}",
            "{% set ns = namespace(text='') %}",
            "{{ ns.text }}" + PROMPT,
        ),
        "{}<|im_end|>",
    ),
    "plain headers": (
        each(
            "{{ m.role | upper }}:\n{{ m.content }}{{ eos_token if m.role == 'assistant' }}\n",
            after="{{ 'ASSISTANT:\n' if add_generation_prompt }}",
        ),
        "{}</s>",
    ),
    "no end token": (
        each(
            "{{ m.role }}:\n{{ m.content }}\n",
            after="{{ 'assistant:\n' if add_generation_prompt }}",
        ),
        "{}\n",
    ),
    "ends a turn in the next": (
        each(
            "{{ eos_token if not loop.first }}<|im_start|>{{ m.role }}\n{{ m.content }}",
            after="{{ eos_token }}" + PROMPT,
        ),
        "{}</s>",
    ),
    "escapes": (chatml("(m.content | safe) + ('<s>' if m.role == 'user' else '')"), "{}<|im_end|>"),
    "cuts its tokens": (chatml("m.content", "{{ (bos_token + '<|end|>')[:3] }}"), "{}<|im_end|>"),
}

UNCLEAR = {
    "no prompt": each("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>", after=""),
    "another prompt": each(
        "{{ m.role }}: {{ m.content }}</s>", after="{{ 'A:' if add_generation_prompt }}"
    ),
    "as one value": "{{ messages | tojson }}",
    "backwards": "{{ messages | reverse | map(attribute='content') | join('</s>') }}",
    "twice": chatml("m.content ~ m.content"),
    "next header": each(
        "{{ m.content }}{{ '</s>User: ' if m.role == 'assistant' else ' Bot:' }}", after=""
    ),
    "role tokens alone": each(
        "<|{{ m.role }}|>{{ m.content }}", after="{{ '<|assistant|>' if add_generation_prompt }}"
    ),
    "last only": "<|user|>{{ messages[-1].content }}</s>",
}

# All that templates count on, beside their loop.
FEATURES = """
{% set ns = namespace(count=0, seen=[]) %}
{% macro show(value, depth=1) %}{{ varargs }}{{ value | tojson(indent=depth, sort_keys=true) }}
{% endmacro %}
{% macro framed() %}({{ caller() }}){% endmacro %}
{% for m in messages if m.role != 'nobody' %}
    {% if loop.index > 3 %}{% break %}{% elif loop.index0 == 1 %}{% continue %}{% endif %}
    {% set ns.count = ns.count + 1 %}{% set ns.seen = ns.seen + [m.role] %}
    {{ loop.cycle('a', 'b') }} {{ loop.revindex }} {{ loop.previtem is defined }} {{ m.missing }}
    {{ show(m, 2, 'more') }} {{ m | tojson(ensure_ascii=true, separators=(',', ':')) }}
    {% for key, value in m | items %}{{ key }}={{ value | string | length }}{% endfor %}
    {{ m.get('name', 'none') }} {{ m.items() | list | length }} {{ m['content'][::-1] | title }}
{% else %}none
{% endfor %}
{% for item in [[1, [2]], 3] recursive %}{{ loop(item) if item is iterable else item }}{% endfor %}
{% call framed() %}{{ bos_token }}{% endcall %} {% filter upper %}tea{% endfilter %}
{% set block %} <|end|> {% endset %}{{ block.strip() }} {% with x = 2 %}{{ x ** 70 }}{% endwith %}
{% raw %}{{ <s> }}{% endraw %} {{ ns.count }} {{ ns.seen | unique | sort | join('</s>') }}
{{ messages | selectattr('role', 'equalto', 'user')
    | map(attribute='content') | map('upper') | list }}
{{ (messages | rejectattr('role', 'in', ['tool']) | first).role }} {{ 'a\nb' | indent(2, true) }}
{{ dict(a=1).keys() | list }} {{ dict.fromkeys('ab', 0) }} {{ '%5.2f|%s' % (1.5, 'é') }}
{{ 7 // 2 - 1 }}
{{ '{:>{}}{a.role}'.format('x', 4, a=messages[0]) }} {{ '%s-%s' | format(1, 2) }} {{ '=' * 3 }}
{{ strftime_now('%Y') | int > 2000 }} {{ tools is none }} {{ documents is none }} {{ 4 is even }}
{{ [1, 2, 3] | batch(2, 0) | list }} {{ [[1], [2]] | sum(start=[]) }} {{ 2.55 | round(1) }}
{{ 'a b c' | wordwrap(3) }} {{ '<b>' | e + '<' }} {{ ('a' | safe).center(3) }} {{ [1] | pprint }}
{{ eos_token | length }} {{ eos_token == '</s>' }} {{ pad_token is defined }} {{ 'a'.zfill(3) }}
{{ {'b': 1, 'a': 2} | dictsort }} {{ missing | default('d') }} {{ range(5, 0, -2) | list }}
{% set comma = joiner(',') %}{{ comma() }}{{ comma() }} {{ ', '.join(['a', 'b']).rsplit(',', 1) }}
{% block end %}{% for m in messages %}{% block in scoped %}{{ m.role + '.' }}{% endblock %}
{% endfor %}{% endblock %}
"""
