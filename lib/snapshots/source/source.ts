/**
 * The first stage: which of the source's rows a run reads, and in what form. `rows` is their query, `row-age` and
 * `watermark` limit it to recent ones, and `erased-keys` keeps out the people who were forgotten.
 */
import { foldIdentifier } from '../../database/fold-identifier.js';
import { json, type Sql, sql } from '../../database/sql.js';
import { isColumnName, withoutAlias } from '../../engine/expressions.js';
import type { Claim } from '../../history/claim.js';
import type { Description } from '../../ledger/describe.js';
import { expect, named, type Step } from '../../ledger/steps.js';
import type { SnapshotOptions } from '../../project/manifest.js';
import type { ChangeRules } from '../compare/rules.js';
import type { Definition } from '../definition.js';
import { planWatermark } from './watermark.js';

export interface SourcePlan {
  /** PostgreSQL knows that the key is unique, from an index or a `group by`, so the rows need no sorting. */
  readonly isUnique: boolean;
  /** Only rows whose `updated_at` is past this are read, and no deletion is seen. */
  readonly since: Sql | undefined;
  /** Steps for the start of the run, and for after its batch. */
  readonly before: readonly Step[];
  readonly after: readonly Step[];
}

/** The key's columns, if it is nothing but columns. */
export function plainKey({ uniqueKey }: SnapshotOptions): string[] | undefined {
  const parts = uniqueKey.map(withoutAlias);
  return parts.every(isColumnName) ? parts.map(foldIdentifier) : undefined;
}

/** A proof of uniqueness is of the query's columns, so it holds only while the key is those, in their own types. */
export function isKeyAsProven({ node, queryColumns, key }: Definition, { usesOldKey }: ChangeRules): boolean {
  const names = plainKey(node.snapshot) ?? [];
  const isAsProven = key.every(({ columns }, index) => {
    const column = queryColumns.find(({ name }) => name === names[index]);
    return column !== undefined && column.id === columns[0]?.id && column.type === column.queryType;
  });
  return isAsProven && !usesOldKey;
}

export function planSource(
  definition: Definition,
  rules: ChangeRules,
  description: Description,
  claim: Claim,
  clock: string,
): SourcePlan {
  const names = plainKey(definition.node.snapshot) ?? [];
  const isUnique = description.unique && isKeyAsProven(definition, rules);
  const stillUnique = named('check that the key is still unique', expect(sql`annals.proves_unique(${json(names)})`));
  const watermark = planWatermark(definition, claim, description.target.memo, clock);
  return { isUnique, since: watermark?.since, before: isUnique ? stillUnique : [], after: watermark?.remember ?? [] };
}
