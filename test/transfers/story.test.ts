import { expect, it } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { playScenario } from '../support/scenario.js';

describeWithServer('the transfer story', () => {
  it.each(['pg', 'data-api'] as const)(
    'plays on %s, and leaves each refusal and skip in the ledger',
    async (driver) => {
      const { annals, cli, sql } = await playScenario('stories/transfer/story.json', { driver });
      const codesOf = async (id: string) =>
        (await annals('runs', '--contract', id)).incidents.map(({ code }: { code: string }) => code).reverse();
      expect(await codesOf('hot_storage1')).toEqual([
        'missing_source',
        'missing_target',
        'structure_mismatch',
        'rule_failed',
        'checks_skipped',
        'checks_skipped',
        'invalid_row',
        'rule_failed',
      ]);
      expect(await codesOf('nope')).toEqual(['unknown_contract']);
      expect((await cli('runs', '--contract', 'hot_storage1', '--limit', '1')).stdout).toMatch(
        /hot_storage1 +rule_failed/,
      );
      expect(
        await sql(
          "select relname from pg_class where relname like 'transfer\\_%' union all select node from annals.leases",
        ),
      ).toEqual([]);
    },
  );
});
