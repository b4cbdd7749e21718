import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Workbench } from './workbench.js';

const CLI = fileURLToPath(new URL('../dist/annals.js', import.meta.url));
const REPORT_PEAK = `process.on('exit', () => require('node:fs').writeFileSync('peak', String(process.resourceUsage().maxRSS)))`;

/** A snapshot `kept` of `app.items`. */
export const FILES = {
  'dbt_project.yml': 'name: bench',
  'models/sources.yml': 'sources: [{name: app, tables: [{name: items}]}]',
  'snapshots/kept.sql': `
    {{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ source('app', 'items') }}`,
  'peak.cjs': REPORT_PEAK,
};

/** Runs the built CLI, and gives its peak memory in MB. */
export function peakOf({ root, url }: Workbench, ...command: string[]): number {
  const { status, stderr } = spawnSync(process.execPath, ['--require', './peak.cjs', CLI, ...command, '--db', url], {
    cwd: root,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  assert.equal(status, 0, `${command.join(' ')}: ${stderr}`);
  const peak = Math.round(Number(readFileSync(join(root, 'peak'), 'utf8')) / 1024);
  console.log(`${command.join(' ')}: ${peak} MB`);
  return peak;
}
