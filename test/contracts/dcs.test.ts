import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readContractFile } from '../../lib/contracts/read/read-file.js';
import { suiteNeeding } from '../support/needs.js';
import { testProject } from '../support/project.js';
import { findProgram } from '../support/servers.js';

const HEAD = { dataContractSpecification: '1.1.0', id: 'deal', info: { version: '1.0.0' } };
const CHECKS = 'checks for T:\n  - row_count > 0\nchecks for app.u:\n  - max(c) < 5\n';
const FILES = {
  'contracts/checks.yml': CHECKS,
  'shared/terms.yaml': `
    town: {$ref: '#/short', required: true}
    short: {type: text, maxLength: 4}
    leg: {type: object, fields: {to: {$ref: 'more/a b.json'}}}
    loop: {$ref: '../contracts/deal.yaml#/models/t/fields/c'}`,
  'shared/more/a b.json': '{"type": "text", "enum": ["Ely"]}',
  'twice.yml': 'type: text',
  'contracts/twice.yml': 'type: text',
  'repeats.yml': 'maxLength: 1\nmaxLength: 9',
};

function read(top: object) {
  const texts = { ...FILES, 'contracts/deal.yaml': JSON.stringify({ ...HEAD, ...top }) };
  return readContractFile('contracts/deal.yaml', (file) => texts[file]);
}

const field = (c: object) => ({ models: { t: { fields: { c } } } });
const models = { t: {}, u: {} };
const said = (top: object) =>
  read(top).findings.flatMap(({ severity, message }) => (severity === 'notice' ? [] : `${severity}: ${message}`));
const rulesOf = (top: object) =>
  read(top).contract?.objects.map(({ rules }) =>
    rules.map(({ name, check }) => (check.kind === 'unrunnable' ? 'error' : name)),
  );

describe('the Data Contract Specification', () => {
  it.each([
    { models, quality: { type: 'SodaCL', specification: CHECKS } },
    { quality: { type: 'SodaCL', specification: CHECKS } },
    { models, quality: { type: 'sodacl', specification: { $ref: 'checks.yml' } } },
    { models, quality: { type: 'SodaCL', specification: '$ref: "./checks.yml"' } },
    { models, quality: [{ type: 'custom', engine: 'soda', implementation: CHECKS }] },
    {
      models: { t: { quality: { type: 'SodaCL', specification: ['row_count > 0'] } }, u: {} },
      quality: {
        type: 'SodaCL',
        specification: { 'for each dataset D': { datasets: ['u%'], checks: ['max(c) < 5'] } },
      },
    },
  ])('gives each model its Soda checks from %j', (top) => {
    expect([said(top), rulesOf(top)]).toEqual([[], [['row_count > 0'], ['max(c) < 5']]]);
  });

  it.each([
    { quality: { type: 'montecarlo', specification: 'montecarlo: {}' } },
    { quality: { type: 'great-expectations', specification: { t: '[]' } } },
    { quality: { type: 'SodaCL', specification: { 'automated monitoring': {} } } },
    { schema: { type: 'sql-ddl', specification: 'create table t ()' } },
  ])('makes a rule that is an error of %j', (top) => {
    expect(rulesOf({ models, ...top })).toEqual([['error'], ['error']]);
    expect(said(top).join()).toMatch(/^error: /);
  });

  it('follows a $ref into files, and from there on', () => {
    const town = read(field({ $ref: 'file://shared/terms.yaml#/town', maxLength: 3 })).contract;
    expect(town.objects[0].properties).toMatchObject([
      { logicalType: 'string', required: true, options: { maxLength: '3' } },
    ]);
    const leg = read(field({ $ref: '../shared/terms.yaml#/leg' })).contract;
    expect(leg.objects[0].rules).toMatchObject([
      { name: 'c.to.invalidValues', check: { values: { validValues: ['Ely'] } } },
    ]);
    // The ledger keeps the parts that were used, and no others.
    expect([leg.text.includes('Ely'), leg.text.includes('maxLength')]).toEqual([true, false]);
  });

  it.each([
    [field({ $ref: 'https://example.com/terms.yaml#/town' }), /never fetched/],
    [field({ $ref: '../../terms.yaml' }), /inside the project/],
    [field({ $ref: 'file:///terms.yaml' }), /inside the project/],
    [field({ $ref: 'gone.yaml' }), /Looked for contracts\/gone.yaml and gone.yaml/],
    [field({ $ref: 'twice.yml' }), /Write .\/twice.yml or ..\/twice.yml/],
    [field({ $ref: 'repeats.yml' }), /line 2.*also on line 1/],
    [field({ $ref: 'shared/terms.yaml#/twon' }), /Did you mean town/],
    [field({ $ref: 'shared/terms.yaml#/loop' }), /holds itself/],
    [field({ $ref: null }), /in quotes/],
    [field({ type: 'text', maxlength: 3 }), /Did you mean maxLength/],
    [field({ type: 'text', nullable: false }), /nullable .* cannot be checked/],
    [field({ primaryKey: 'true' }), /true or false/],
    [{ models, qualty: {} }, /Did you mean quality/],
    [{ models: { t: { primaryKey: 'id' } } }, /no field id/],
    [{ models, quality: { type: 'SodaCL', specification: 'checks for v: [row_count > 0]' } }, /no model has that name/],
    [{ models, quality: [{ type: 'sql', query: 'select 1', mustBe: 1 }] }, /which model/],
    [
      { models, servicelevels: { latency: { threshold: '1h', sourceTimestampField: 't.c' } } },
      /latency cannot be checked/,
    ],
  ])('refuses %j', (top, expected) => {
    expect(said(top)).toEqual([expect.stringMatching(new RegExp(`^error: .*${expected.source}`))]);
  });

  suiteNeeding(findProgram('git'), 'git')('with git', () => {
    it('compares referred files and Soda files with a commit, and follows no link out of the project', async () => {
      const project = await testProject({
        files: {
          'contracts/deal.yaml': JSON.stringify({ ...HEAD, ...field({ $ref: 'terms.yml#/town' }) }),
          'contracts/terms.yml': 'town: {type: text, maxLength: 4}',
          'contracts/extra.yml': 'checks for t: [row_count > 5]',
        },
      });
      const git = (...args: string[]) =>
        execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
          cwd: project.root,
          stdio: 'pipe',
        });
      for (const args of [['init'], ['add', 'contracts'], ['commit', '--no-gpg-sign', '-m', 'First']]) git(...args);
      expect((await project.cli('contract', 'diff', '--against', 'HEAD')).output.trim()).toBe('No contract changed.');
      project.write({
        'contracts/terms.yml': 'town: {type: text, maxLength: 5}',
        'contracts/extra.yml': 'checks for t: [row_count > 4]',
      });
      const { status, stdout } = await project.cli('contract', 'diff', '--against', 'HEAD');
      expect([status, stdout]).toEqual([1, expect.stringMatching(/maxLength changed from 4 to 5.*from > 5 to > 4/s)]);

      const other = await testProject({ files: { 'terms.yml': 'town: {type: text}' } });
      symlinkSync(join(other.root, 'terms.yml'), join(project.root, 'linked.yml'));
      project.write({ 'contracts/terms.yml': "town: {$ref: 'linked.yml#/town'}" });
      expect((await project.cli('contract', 'lint')).stdout).toMatch(/leads out of the project.*Errors: 1/s);
    });
  });
});
