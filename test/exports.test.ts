import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import * as library from '../lib/index.js';

const RELEASED = [
  'AnnalsError',
  'UsageError',
  'approve',
  'decide',
  'declareCopy',
  'declareMoved',
  'dynamoApprovals',
  'explain',
  'ledgerApprovals',
  'loadProject',
  'localTransfers',
  'openArchive',
  'openDataApi',
  'openEmbedded',
  'openPg',
  'openSession',
  'plan',
  'reject',
  'replay',
  'revoke',
  'runProject',
];

it('exports these names, and documents each', () => {
  expect(Object.keys(library).sort()).toEqual(RELEASED);
  const manual = readFileSync('docs/cli.md', 'utf8');
  expect(RELEASED.filter((name) => !new RegExp(`\`${name}[\`(]`).test(manual))).toEqual([]);
});
