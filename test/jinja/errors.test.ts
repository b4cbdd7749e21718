import { describe, expect, it } from 'vitest';
import { AnnalsError } from '../../lib/errors.js';
import { bindMacro, parse } from '../../lib/jinja/index.js';
import { environmentOf, outcomeOf, textOf } from './helpers.js';

describe('errors name their line and cause', () => {
  it.each([
    ['a\n{% if x %}\nb\n', 2, "'if' block is never closed: expected {% endif %}"],
    ['{% for x in y %}\n\n{% endif %}', 3, "expected 'endfor' to close the 'for' on line 1"],
    ['\r\n\r\n{{ ref(‘a’) }}', 3, 'curly quote'],
    ["\n{{ ref('a') }\nfrom x", 2, "expected '}}'"],
    ["{{ f(1,\n'a' }}", 2, "expected ')' to close the '(' on line 1"],
    ["\n{{ 'a }}\n", 2, 'string is never closed'],
    ['\n{# a\n', 2, 'comment is never closed'],
    ['{{ f(\na=1\nb=2) }}', 3, "expected ',' or ')', found 'b'"],
    ["{{ f({{ var('a') }}) }}", 1, 'without {{ }}'],
    ["{% include 'a' %}", 1, "'include' is not supported"],
    ["{% from 'a' import b %}", 1, 'is not supported'],
    ['{% if a %}{% else if b %}{% endif %}', 1, "Write 'elif'"],
    ['{#\n#}{{ nope.x }}', 2, "'nope' is undefined"],
    ['{{ [1,\n nope(),\n 2] }}', 2, "'nope' is undefined"],
    ['{{ {}.a.b }}', 1, "has no attribute 'a'"],
    ["\n{{ 'a' + 1 }}", 2, 'Use ~'],
    ['{{ 1\n | nope }}', 2, "no filter named 'nope'"],
    ['{% macro m() %}{% endmacro %}\n{{ m(1) }}', 2, 'takes at most 0'],
    ['\n{{ return(1) }}', 2, 'only be called inside a macro'],
  ])('%j', async (source, line, words) => {
    await expect(textOf(source)).rejects.toMatchObject({
      location: { file: 'model.sql', line },
      message: expect.stringContaining(words),
    });
  });

  it("gives a macro's own place, then the call's", async () => {
    const { macros } = parse('{% macro m() %}\n{{ 1 / 0 }}{% endmacro %}', { file: 'macros/m.sql', line: 10 });
    const [m] = [...macros.values()].map((macro) => bindMacro(macro, environmentOf()));
    await expect(textOf('\n\n{{ m() }}', { m })).rejects.toThrow(
      "macros/m.sql:11: division by zero\n  in macro 'm', called from model.sql:3",
    );
  });

  it("locates a host's plain error and lets its own classes through", async () => {
    class Lost extends AnnalsError {}
    const lost = new Lost('lost', 'gone');
    await expect(
      textOf('\n{{ f() }}', { f: () => Promise.reject(new AnnalsError('no_var', 'no')) }),
    ).rejects.toMatchObject({ code: 'no_var', message: 'model.sql:2: no' });
    await expect(textOf('{{ f() }}', { f: () => Promise.reject(lost) })).rejects.toBe(lost);
  });
});

describe('limits', () => {
  const doubled = (step: string, end: string, start = '[1]') =>
    `{% set n = namespace(a=${start}, b=${start}) %}{% for i in range(60) %}{% set n.a = ${step} %}{% set n.b = ${step.replaceAll('n.a', 'n.b')} %}{% endfor %}{{ ${end} }}`;

  it.each([
    ['steps', '{% set r = range(100000) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}'],
    ['work inside filters', '{% set r = range(100000) | list %}{% for a in r %}{% do r | sort %}{% endfor %}'],
    ['output', "{% for a in range(1000) %}{{ 'x' * 100000 }}{% endfor %}"],
    ['range', '{{ range(10 ** 12) }}'],
    ['repeated text', "{{ 'x' * 10 ** 12 }}"],
    ['repeated list', '{{ [1] * 10 ** 12 }}'],
    ['padding', "{{ '{:999999999999}'.format(1) }}"],
    ['precision', "{{ '%.999999999f' % 1 }}"],
    ['replacement', "{{ ('x' * 100000).replace('x', 'y' * 100000) }}"],
    ['power', '{{ 9 ** (9 ** 9) }}'],
    ['squaring', doubled('n.a * n.a', '1', '3')],
    ['doubled text', doubled('n.a ~ n.a', '1', "'x'")],
    ['doubled list', doubled('n.a + n.a', '1')],
    ['printing a shared structure', doubled('[n.a, n.a]', 'n.a')],
    ['comparing shared structures', doubled('[n.a, n.a]', 'n.a == n.b')],
    ['a list inside itself', '{% set a = [] %}{% do a.append(a) %}{{ a }}'],
    ['macro recursion', '{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}'],
    ['loop recursion', '{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}'],
    ['nested brackets', `{{ ${'('.repeat(5000)}1${')'.repeat(5000)} }}`],
    ['nested blocks', '{% if 1 %}'.repeat(5000)],
    ['a chain of operators', `{{ 1${' + 1'.repeat(50000)} }}`],
  ])('refuses runaway %s', async (_, source) => {
    expect(await outcomeOf(source)).toMatchObject({ code: 'template_limit' });
  });

  it('leaves room for heavy real use', async () => {
    const columns = "{% for i in range(100000) %}sum(c{{ i }}){{ ',' if not loop.last }}{% endfor %}";
    expect((await textOf(columns)).split(',')).toHaveLength(100000);
    expect(await textOf('{% macro f(n) %}{{ return(n and n + f(n - 1)) }}{% endmacro %}{{ f(200) }}')).toBe('20100');
  });
});

describe('the sandbox', () => {
  it('reaches no JavaScript property', async () => {
    const owners = [
      "''",
      '[]',
      '{}',
      '()',
      '(1)',
      '(1.5)',
      'range',
      'range(1)',
      'namespace()',
      'cycler(1)',
      'm',
      'loop',
      "''.upper",
    ];
    for (const name of [
      'constructor',
      '__proto__',
      'prototype',
      'toString',
      '__class__',
      'call',
      'typeName',
      'definition',
    ]) {
      for (const owner of owners) {
        const reads = `{{ ${owner}.${name} }}{{ ${owner}['${name}'] }}{{ ${owner} | attr('${name}') }}{{ '{0.${name}}'.format(${owner}) }}{{ ${name} }}`;
        expect(await textOf(`{% macro m() %}{% endmacro %}{% for x in [1] %}${reads}{% endfor %}`)).toBe('');
      }
    }
    for (const source of [
      '{{ 1 | constructor }}',
      '{{ 1 is constructor }}',
      '{% constructor x %}{% endconstructor %}',
    ]) {
      await expect(textOf(source)).rejects.toThrow(/no (filter|test) named|unknown tag/);
    }
  });
});
