import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { loadProject } from '../../lib/project/load-project.js';

function load(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'annals-config-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, text] of Object.entries({ 'dbt_project.yml': 'name: shop', ...files })) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return loadProject(root);
}

const snapshot = (config = '') => ({
  'snapshots/s.sql': `{{ config(strategy='check', unique_key='id', check_cols='all', ${config}) }} select 1 as id`,
});
const inProject = (yaml: string) => ({ ...snapshot(), 'dbt_project.yml': `name: shop\n${yaml}` });
const inProperties = (yaml: string) => ({ ...snapshot(), 'snapshots/s.yml': `snapshots: [{name: s, ${yaml}}]` });

it.each<[Record<string, string>, string]>([
  [snapshot("hard_delete='invalidate'"), 'snapshots/s.sql:1: The snapshot s has the config hard_delete, which has no'],
  [snapshot('invalidateHardDelete=true'), 'Did you mean invalidate_hard_deletes?'],
  [snapshot("valid_to_current='null'"), 'Did you mean dbt_valid_to_current?'],
  [snapshot('max_deleted=5'), 'Write max_deleted under meta.annals'],
  [snapshot("meta={'max_deleted': 5}"), 'Write max_deleted under meta.annals'],
  [snapshot("meta={'anals': {'max_deleted': 5}}"), 'Did you mean meta.annals?'],
  [snapshot("meta={'hard_deletes': 'invalidate'}"), 'Write hard_deletes under config'],
  [inProject('snapshots: {shop: {+hard-deletes: invalidate}}'), 'dbt_project.yml:2'],
  [inProject('snapshots: {annals: {max_deleted: 5}}'), 'Write annals under meta'],
  [inProject('snapshot: {+hard_deletes: invalidate}'), 'Did you mean snapshots?'],
  [inProperties('hard_deletes: invalidate'), 'beside its config'],
  [inProperties('configs: {hard_deletes: invalidate}'), 'Did you mean config?'],
  [{ 'models/m.sql': "{{ config(materialized='incremental', full_refesh=false) }}" }, 'Did you mean full_refresh?'],
  [{ 'models/m.sql': "{{ config(materialised='incremental', full_refresh=false) }}" }, 'Did you mean materialized?'],
])('refuses config that was meant to shape history: %#', async (files, message) => {
  await expect(load(files)).rejects.toThrow(message);
});

it('takes the keys of dbt, of other warehouses and of the project itself', async () => {
  const { manifest } = await load({
    ...snapshot(`target_alias='x', target_lag='1h', created_at='c', updated_by='me', event_time='t', schedule='x',
      meta={'annual': {'review': true}, 'watermark': 'draft', 'strategy': 'growth', 'annals': {'max_deleted': 5}}`),
    'snapshots/off.sql': "{{ config(enabled=false, hard_delete='invalidate') }} select 1",
    'snapshots/s.yml': 'snapshots: [{name: s, unique_key: id, description: x, columns: []}]',
    'models/m.sql': "{{ config(materialized='incremental', auto_refresh=true, on_configuration_change='apply') }}",
  });
  expect(Object.keys(manifest.nodes).sort()).toEqual(['model.shop.m', 'snapshot.shop.s']);
});
