/** Replaces erased values in what dbt wrote and in a new history. `rows` does so for the rows that a run reads. */
import { sql } from '../../database/sql.js';
import { columnsIn } from '../../engine/expressions.js';
import type { Claim } from '../../history/claim.js';
import { renameChain } from '../../history/evolution.js';
import { type HistoryTable, openedBy } from '../../history/history-table.js';
import { anyChanged, type TokenRules, tokenCells, tokenSteps } from '../../history/tokens.js';
import type { Description } from '../../ledger/describe.js';
import { inheritTokens } from '../../ledger/inherited-tokens.js';
import { named, run, type Step } from '../../ledger/steps.js';
import type { Definition } from '../definition.js';

export interface SnapshotTokens extends TokenRules {
  /** They record what a new history takes over from earlier ones, and come before any row is read. */
  readonly inheriting: readonly Step[];
}

export function tokensOf({ node, table }: Definition, claim: Claim, description: Description): SnapshotTokens {
  const tableId = claim.table.id;
  if (claim.last) return { tableId, rules: description.target.tokenRules, inheriting: [] };
  const inherited = description.earlierTokens.map(({ tableId: from, columns, rules }) => {
    // No column has a negative id.
    const idOf = (earlier: number): number => {
      const names = renameChain(columns.find(({ id }) => id === earlier)?.name ?? '', node.snapshot.renamed);
      return table.dataColumns.find(({ name }) => names.includes(name))?.id ?? -Math.abs(earlier);
    };
    const ids = Object.fromEntries(rules.flatMap(({ column, tie }) => [column, ...tie]).map((id) => [id, idOf(id)]));
    return {
      rules: rules.map((rule) => ({ ...rule, column: idOf(rule.column), tie: rule.tie.map(idOf) })),
      step: inheritTokens(from, tableId, ids),
    };
  });
  return {
    tableId,
    rules: [...description.target.tokenRules, ...inherited.flatMap(({ rules }) => rules)],
    inheriting: named('take over the tokens of the earlier history', ...inherited.map(({ step }) => step)),
  };
}

/**
 * Gives what dbt wrote its tokens, before that becomes history. Where the key itself is a token, dbt took the person for
 * someone new, and that row goes.
 */
export function replaceErasedValues(table: HistoryTable, tokens: TokenRules): Step[] {
  const cells = tokenCells(tokens, table.dataColumns);
  const isNew = sql`${table.isUnadopted} and ${openedBy} is null`;
  const ofKey = cells.filter(({ column }) => table.shape.key.some((part) => columnsIn(part, [column]).length > 0));
  const drop = run(sql`delete from ${table.name} where ${isNew} and ${anyChanged(ofKey)}`);
  return [
    ...named('delete the rows whose key was erased', ofKey.length > 0 ? drop : []),
    ...tokenSteps(table.name, cells, isNew),
  ];
}
