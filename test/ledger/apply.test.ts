import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { json, raw, sql } from '../../lib/database/sql.js';
import { applyPlan } from '../../lib/ledger/apply.js';
import { migrate } from '../../lib/ledger/migrate.js';
import { startRun } from '../../lib/ledger/runs.js';
import { createScope } from '../../lib/ledger/scopes.js';
import { expect as expectStep, refuseIf, run, type Step } from '../../lib/ledger/steps.js';
import { DRIVERS, openTestDatabase } from '../support/databases.js';

/** It looks like the parts of an error as the Data API joins them. */
const MESSAGE = 'No; Detail: other_code; Hint: {"status": "success"}; SQLState: 00000';

describe.each(DRIVERS)('a plan that stops, on %s', (driver) => {
  it('is rolled back, and says why in values', async () => {
    const { database } = await openTestDatabase(driver);
    await migrate(database);
    const names = { project: 'p', targetSchema: 'public', archive: '', approvals: '' };
    const scope = await createScope(database, {
      id: randomUUID(),
      ...names,
      home: null,
      writer: null,
      originalStores: null,
    });
    const started = await startRun(database, { scopeId: scope.id, command: 'run', request: {}, caller: 'test' });
    const write = run(sql`create table public.written ()`);
    const apply = (node: string, ...steps: Step[]) =>
      applyPlan(database, {
        ...{ run: started.run.id, node, name: node, kind: 'model', schema: 'public', table: node },
        ...{ settings: {}, elapsedMs: 0, inputs: [], steps: [write, ...steps] },
      });
    const refusal = refuseIf('mass_delete', sql`select ${MESSAGE}`);

    expect(await apply('refused', refusal)).toMatchObject({
      entry: { status: 'error', error: { code: 'mass_delete', message: MESSAGE, sqlState: null } },
    });
    expect(await apply('changed', expectStep(sql`false`, sql`to_jsonb(to_regclass('public.written'))`))).toEqual({
      again: true,
      found: 'written',
    });
    expect(await apply('view', run(sql`select annals.put_view('public', 'written', 'select 1')`))).toMatchObject({
      entry: { error: { code: 'not_a_view' } },
    });

    const reports = [{ contract: 'c', code: 'rule_failed', message: MESSAGE, rules: [] }];
    const gated = sql`select 1 where annals.contracts_hold('gated', ${json(reports)}, 'fail')`;
    const guard = refuseIf('mass_delete', sql`select 'It read no rows.' where not exists (${gated})`);
    expect(await apply('gated', guard)).toMatchObject({
      entry: {
        status: 'fail',
        error: { code: 'rule_failed', message: MESSAGE },
        details: { contracts: reports, events: [{ type: 'contract_broken', contract: 'c' }] },
      },
    });

    const raised = `do $$ begin raise sqlstate 'AN000' using detail = 'x', hint = '{"status": "success"}'; end $$`;
    expect(await apply('hook', run(raw(raised)))).toMatchObject({
      entry: { status: 'error', error: { code: 'sql_error', sqlState: 'AN000' } },
    });

    const [restored] = await database.query(
      sql`select annals.restore_steps(${scope.id}::uuid, null, null, ${json([write, refusal])}, '{}')::text`,
    );
    expect(JSON.parse(restored?.[0] ?? '')).toEqual({ refusal: { code: 'mass_delete', message: MESSAGE } });

    // Nothing of the stopped plans is left: neither the table nor the broken contract.
    expect(await apply('whole')).toMatchObject({ entry: { status: 'success' } });
  });
});
