import { readContractFile } from '../../lib/contracts/read/read-file.js';
import type { Files } from './project.js';

type Fields = Record<string, unknown>;

/** An ODCS 3.1 contract called `deal`, as JSON, which is YAML too. */
export function contractText(schema: Fields | Fields[], top: Fields = {}) {
  const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'deal', version: '1.0.0', status: 'active' };
  return JSON.stringify({ ...head, schema: [schema].flat(), ...top }, null, 2);
}

export function contractOf(schema: Fields | Fields[], top: Fields = {}): Files {
  return { [`contracts/${top.id ?? 'deal'}.odcs.yaml`]: contractText(schema, top) };
}

export function readText(text: string, others: Record<string, string> = {}) {
  return readContractFile('deal.yaml', (file) => (file === 'deal.yaml' ? text : others[file]));
}
