import { columnsOfTable } from '../../contracts/checks/columns.js';
import { findTable } from '../../contracts/find-table.js';
import { draftObject } from '../../contracts/generate.js';
import { nodeNamed } from '../../contracts/read/bind-nodes.js';
import { type Mapping, writeDocument } from '../../contracts/read/document.js';
import { isOdcs30, retypeDates } from '../../contracts/read/upgrade.js';
import type { Database } from '../../database/database.js';
import { foldIdentifier } from '../../database/fold-identifier.js';
import { describeRelation, type Relation } from '../../database/sql.js';
import { formatLocation, UsageError } from '../../errors.js';
import type { Manifest } from '../../project/manifest.js';
import type { Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';
import type { ContractAction } from './action.js';
import { contractFiles, manifestIfAny, versionOf, writeOutput } from './inputs.js';

export const importContract: ContractAction = async (invocation, names, { out }) => {
  const [file, another] = names.length === 1 ? contractFiles(invocation, names) : [];
  if (!file || another) throw new UsageError('bad_usage', 'Write: annals contract import FILE [--out NEW-FILE]');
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
  const relations = new Map<string, Relation>();
  for (const given of tables) {
    const relation = await tableCalled(database, manifest, schema === undefined ? given : `${schema}.${given}`);
    relations.set(describeRelation(relation), relation);
  }
  const objects: Mapping[] = [];
  for (const [place, relation] of relations) {
    const object = await draftObject(
      database,
      relation,
      manifest && isNameEnough(manifest, relation) ? undefined : place,
    );
    const isTaken = objects.some(({ name }) => name === object.name);
    objects.push(isTaken ? { ...object, name: place.replace('.', '_') } : object);
  }
  const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: objects[0]?.name, version: '1.0.0', status: 'draft' };
  return written(invocation, { ...head, schema: objects }, out, []);
};

/** As it is stored, or else as SQL reads it: in lower case, unless it is quoted. */
async function tableCalled(database: Database, manifest: Manifest | undefined, written: string): Promise<Relation> {
  const find = async (table: string): Promise<Relation> =>
    (manifest && nodeNamed(table, manifest)?.relation) ?? (await findTable(database, table));
  const stored = await find(written);
  return (await columnsOfTable(database, stored)) ? stored : find(written.split('.').map(foldIdentifier).join('.'));
}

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
