import { findTable } from '../../contracts/find-table.js';
import { draftObject } from '../../contracts/generate.js';
import { type Mapping, writeDocument } from '../../contracts/read/document.js';
import { nodeNamed } from '../../contracts/read/read-folder.js';
import { isOdcs30, retypeDates } from '../../contracts/read/upgrade.js';
import { describeRelation, type Relation } from '../../database/sql.js';
import { formatLocation, UsageError } from '../../errors.js';
import type { Manifest } from '../../project/manifest.js';
import type { Output } from '../command.js';
import type { ContractAction } from '../commands/contract.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';
import { contractFiles, manifestIfAny, versionOf, writeOutput } from './inputs.js';

export const importContract: ContractAction = async (invocation, names, { out }) => {
  const [file] = names.length === 1 ? contractFiles(invocation, names) : [];
  if (!file) throw new UsageError('bad_usage', 'Write: annals contract import FILE [--out NEW-FILE]');
  const { document } = versionOf(file);
  const inDoubt = isOdcs30(document) ? retypeDates(document) : [];
  const notes = [
    ...file.findings
      .filter(({ path }) => path !== '/')
      .map((finding) => `${formatLocation(finding)}: ${finding.message}`),
    ...inDoubt.map((name) => `${name} stays a date, which no longer covers timestamps. Check its logicalType.`),
  ];
  for (const note of notes) invocation.warn(note);
  return written(invocation, { ...document, apiVersion: 'v3.1.0' }, out, notes);
};

export const generate: ContractAction = async (invocation, tables, { out, schema }) => {
  if (tables.length === 0) throw new UsageError('bad_usage', 'Write: annals contract generate TABLE… [--out NEW-FILE]');
  const manifest = await manifestIfAny(invocation);
  const database = await invocation.database();
  const objects: Mapping[] = [];
  for (const given of tables) {
    const table = schema === undefined ? given : `${schema}.${given}`;
    const relation = (manifest && nodeNamed(table, manifest)?.relation) ?? (await findTable(database, table));
    const physicalName = manifest && isNameEnough(manifest, relation) ? undefined : describeRelation(relation);
    objects.push(await draftObject(database, relation, physicalName));
  }
  const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: objects[0]?.name, version: '1.0.0', status: 'draft' };
  return written(invocation, { ...head, schema: objects }, out, []);
};

/** A node's schema may differ from target to target, so it is left out where it can be. */
function isNameEnough(manifest: Manifest, relation: Relation): boolean {
  try {
    return nodeNamed(relation.name, manifest)?.relation.schema === relation.schema;
  } catch (error) {
    if (error instanceof UsageError) return false;
    throw error;
  }
}

function written(invocation: Invocation, document: Mapping, out: string | undefined, notes: readonly string[]): Output {
  const yaml = writeDocument(document);
  if (out !== undefined) writeOutput(invocation, out, yaml, 'wx');
  return { json: { file: out ?? null, yaml, notes }, text: out === undefined ? yaml : printable(`Wrote ${out}.`) };
}
