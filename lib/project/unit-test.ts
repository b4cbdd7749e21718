import type { Location } from '../errors.js';
import type { DataMap } from './data.js';
import type { NodeBase, Template } from './manifest.js';

export interface RowsFixture {
  /** Each by column name, in any letter case. */
  readonly rows: readonly DataMap[];
  readonly location: Location;
}

export type Fixture = RowsFixture | { readonly query: Template };

/** Its one parent is its model. It has no table, so `relation` only names a lock. */
export interface UnitTestNode extends NodeBase {
  readonly kind: 'unit_test';
  /** The model's id. */
  readonly model: string;
  /** By the id of the node whose place each takes. That of the model stands for `this`. */
  readonly given: Readonly<Record<string, Fixture>>;
  readonly expected: Fixture;
  /** `macros` has what each macro returns, by `name` or `package.name`. */
  readonly overrides: Readonly<Record<'macros' | 'vars' | 'env', DataMap>>;
}

/** A data test or a unit test. */
export function isTest<Node extends { readonly kind: string }>(
  node: Node,
): node is Node & { readonly kind: 'test' | 'unit_test' } {
  return node.kind === 'test' || node.kind === 'unit_test';
}
