import { describe, expect, it } from 'vitest';
import {
  bindMacro,
  callMacro,
  fromPlain,
  type HostFunction,
  HostObject,
  parse,
  repr,
  splitBlocks,
  str,
  toPlain,
  type Value,
} from '../../lib/jinja/index.js';
import { environmentOf, rendered, TAGS, textOf } from './helpers.js';

const place = { file: 'schema.yml', line: 4 };

class Money extends HostObject {
  readonly typeName = 'Money';
  constructor(readonly cents: bigint) {
    super();
  }
  override attribute(name: string) {
    return name === 'cents' ? this.cents : undefined;
  }
  override str() {
    return `${this.cents}c`;
  }
  override truthy() {
    return this.cents !== 0n;
  }
  override compare(other: Value) {
    return other instanceof Money ? Number(this.cents - other.cents) : undefined;
  }
  override arithmetic(operator: string, other: Value) {
    return operator === '*' && typeof other === 'bigint' ? new Money(this.cents * other) : undefined;
  }
}

describe('the host', () => {
  it('is awaited in functions, filters and call blocks', async () => {
    const slow: HostFunction = async ([value], kwargs, { location }) =>
      `${str(value)}${str(kwargs.get('end') ?? '')}@${location.line}`;
    const twice: HostFunction = async (_, kwargs, call) =>
      str(await call.invoke(kwargs.get('caller') ?? null)).repeat(2);
    const source =
      "{{ slow(1, end='!') }}\n{{ [1, 2] | map('slow') | join(' ') }}\n{% call twice() %}{{ slow(3) }}{% endcall %}";
    expect(await textOf(source, { slow, twice }, { filters: new Map([['slow', slow]]) })).toBe('1!@1\n1@2 2@2\n3@33@3');
  });

  it('gives objects their behaviour', async () => {
    const source = "{{ a }} {{ a['cents'] }} {{ 2 * a == b }} {{ [b, a] | min }} {{ not a * 0 }} {{ [a] }}";
    expect(await textOf(source, { a: new Money(5n), b: new Money(10n) })).toBe('5c 5 True 5c True [<Money>]');
  });

  it('runs one parsed macro under different globals', async () => {
    const [macro] = parse('{% test t(a, b=2) %}{{ return([this, a, b]) }}never{% endtest %}', {
      ...place,
      tags: TAGS,
    }).macros.values();
    for (const name of ['x', 'y']) {
      expect(
        await callMacro(bindMacro(macro, environmentOf({ this: name })), [1n], new Map([['b', null]]), place),
      ).toEqual([name, 1n, null]);
    }
  });

  it('returns from the nearest macro, through loops and call blocks', async () => {
    const through: HostFunction = (_, kwargs, call) => call.invoke(kwargs.get('caller') ?? null);
    const source =
      '{% macro a() %}{% for x in [1, 2] %}{% call through() %}{{ return(x) }}{% endcall %}{% endfor %}{% endmacro %}{% macro b() %}<{{ a() + 1 }}>{% endmacro %}{{ b() }}';
    expect(await textOf(source, { through })).toBe('<2>');
  });

  it('can make undefined values chainable', async () => {
    expect(await textOf("[{{ a.b['c'](1).d[1:] }}{{ none.x.y() }}]", {}, { chainable: true })).toBe('[]');
  });

  it('keeps the value of a lone {{ }}', async () => {
    expect((await rendered('{{ [1] }}')).value).toEqual([1n]);
    expect((await rendered('{{ 1 }}{{ 2 }}')).value).toBe('12');
  });

  it('converts plain data both ways', () => {
    const data = { list: [1, 1.5, null, 2n ** 70n], ['__proto__']: { constructor: true } };
    expect(repr(fromPlain(data))).toBe(
      "{'list': [1, 1.5, None, 1180591620717411303424], '__proto__': {'constructor': True}}",
    );
    expect(Object.entries(toPlain(fromPlain(data)) ?? {})).toEqual(Object.entries(data));
  });
});

it('maps output back to its line', async () => {
  const { text, locate } = await rendered(
    "{% macro m() %}\n\nM{% endmacro -%}\r\n\r\nA\n{# x\n#}B{{ m() }}\n{% for x in 'xy' %}\nC{{ x }}{% endfor %}\nD",
  );
  expect([...'ABMCyD'].map((letter) => locate(text.indexOf(letter)).line)).toEqual([5, 7, 7, 9, 9, 10]);
  expect(locate(text.length)).toEqual({ file: 'model.sql', line: 10 });
});

describe('named blocks', () => {
  const options = { file: 'a.sql', tags: TAGS };

  it('are split past comments, raw text and strings', () => {
    const macro =
      "{% macro m(a='{% endmacro %}') %}{# {% endmacro %} #}{% raw %}{% endmacro %}{% endraw %}{% endmacro %}";
    const text = `{# {% macro no() %} #}\r\n${macro}\n{% snapshot s -%}\n select 1 {%- endsnapshot %}\n{% docs d %}it's {{ {% raw %}{% enddocs %}{% endraw %}{% enddocs %}`;
    expect(splitBlocks(text, options)).toMatchObject([
      { tag: 'macro', name: 'm', line: 2, source: macro },
      { tag: 'snapshot', name: 's', line: 3, body: 'select 1', bodyLine: 4 },
      { tag: 'docs', name: 'd', line: 5, body: "it's {{ {% raw %}{% enddocs %}{% endraw %}" },
    ]);
  });

  it.each([
    ['\n{% snapshot s %}', "a.sql:2: this 'snapshot' block is never closed"],
    ['{% docs d %}', "a.sql:1: this 'docs' block is never closed"],
    ['{% macro m() %}\n{% endtest %}', "a.sql:2: expected 'endmacro'"],
    ['{% if x %}{% macro m() %}{% endmacro %}{% endif %}', "cannot be inside the 'if'"],
  ])('refuses %j', (text, message) => {
    expect(() => splitBlocks(text, options)).toThrow(message);
  });

  it('render their body unless it is raw', async () => {
    expect(
      await textOf(
        "{% snapshot s %}{{ 1 }}{% endsnapshot %}{% materialization m, adapter='x' %}{{ ? {% endmaterialization %}",
      ),
    ).toBe('1');
  });
});
