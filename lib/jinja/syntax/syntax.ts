import type { ErrorCode } from '../../error-codes.js';
import { type Location, UsageError } from '../../errors.js';
import type { ArithmeticOperator } from '../values/values.js';

/**
 * Extra block tags, each closed by `end<tag>`. `body`: `{% tag name %}` renders its body in place. `raw`: the body is
 * never read and renders nothing. `macro`: `{% tag name(args) %}` defines the macro `name`.
 */
export type BlockTags = Readonly<Record<string, 'body' | 'raw' | 'macro'>>;

export interface Template {
  readonly file: string;
  readonly line: number;
  readonly body: readonly Statement[];
  /** The macros and macro-like blocks at the top level, by the name written. */
  readonly macros: ReadonlyMap<string, MacroDefinition>;
}

export interface MacroDefinition {
  readonly name: string;
  readonly file: string;
  readonly line: number;
  readonly parameters: readonly { readonly name: string; readonly fallback: Expression | undefined }[];
  readonly body: readonly Statement[];
  /** Which of `varargs`, `kwargs` and `caller` the body reads: a macro accepts only those. */
  readonly reads: ReadonlySet<string>;
}

export interface Arguments {
  readonly positional: readonly Expression[];
  readonly named: readonly (readonly [string, Expression])[];
  readonly spread: Expression | undefined;
  readonly spreadNamed: Expression | undefined;
}

export interface FilterCall {
  readonly name: string;
  readonly args: Arguments;
  readonly line: number;
}

export type ComparisonOperator = '==' | '!=' | '<' | '<=' | '>' | '>=' | 'in' | 'not in';

export type Expression = { readonly line: number } & (
  | { kind: 'literal'; value: null | boolean | bigint | number | string }
  | { kind: 'name'; name: string }
  | { kind: 'list' | 'tuple' | 'concat'; items: Expression[] }
  | { kind: 'dict'; entries: [Expression, Expression][] }
  | { kind: 'attribute'; target: Expression; name: string }
  | { kind: 'item'; target: Expression; key: Expression }
  | { kind: 'slice'; target: Expression; bounds: Expression[] }
  | { kind: 'call'; target: Expression; args: Arguments }
  | { kind: 'filter' | 'test'; target: Expression; name: string; args: Arguments }
  | { kind: 'not' | 'negative' | 'positive'; target: Expression }
  | { kind: 'and' | 'or'; left: Expression; right: Expression }
  | { kind: 'arithmetic'; operator: ArithmeticOperator; left: Expression; right: Expression }
  | { kind: 'comparison'; first: Expression; rest: [ComparisonOperator, Expression][] }
  | { kind: 'conditional'; condition: Expression; whenTrue: Expression; whenFalse: Expression | undefined }
);

export type Target =
  | { kind: 'name'; name: string }
  | { kind: 'attribute'; name: string; attribute: string }
  | { kind: 'tuple'; items: Target[] };

export type Statement = { readonly line: number } & (
  | { kind: 'text'; text: string }
  | { kind: 'print' | 'do'; value: Expression }
  | { kind: 'if'; branches: [Expression, Statement[]][]; otherwise: Statement[] }
  | {
      kind: 'for';
      target: Target;
      source: Expression;
      condition: Expression | undefined;
      recursive: boolean;
      body: Statement[];
      otherwise: Statement[];
    }
  | { kind: 'break' | 'continue' }
  | { kind: 'set'; target: Target; value: Expression }
  /** A `set` block, or with no target a `filter` block. */
  | { kind: 'capture'; target: Target | undefined; filters: FilterCall[]; body: Statement[] }
  | { kind: 'with'; bindings: [Target, Expression][]; body: Statement[] }
  | { kind: 'macro'; definition: MacroDefinition }
  | { kind: 'call'; target: Expression; args: Arguments; caller: MacroDefinition }
);

export function syntaxError(message: string, location: Location, code: ErrorCode = 'template_syntax'): UsageError {
  return new UsageError(code, message, { location });
}
