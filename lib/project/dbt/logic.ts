/** The logic of a model that dbt built, as the ledger keeps that of annals' own. */
import { relationUses, wholeTokensOf } from '../../database/relation-uses.js';
import { splitStatements } from '../../database/split-statements.js';
import { isSameRelation, qualified } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { own } from '../data.js';
import { parentsFirst } from '../edges.js';
import type { Project } from '../manifest.js';
import type { DbtBuild } from './artifacts.js';
import { firstEditedFile } from './edited-files.js';
import type { DbtNode } from './node.js';
import { withoutSecrets } from './without-secrets.js';

interface DbtLogic {
  /** One query. It names each input as `"schema"."name"`, and has markers for its secrets. */
  readonly sql: string;
  readonly templateHash: string;
}

const READS_THE_RUN = /\b(run_started_at|invocation_id|modules\.datetime)\b/;
const TIME_OR_UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?/g;

const HARMLESS_HOOK =
  /^\s*(grant|revoke|analyze|vacuum|comment|cluster|(create|drop)\s+(unique\s+)?index)\b[^;]*;?\s*$/i;
const WRITES_OTHER_ROWS =
  /\b(insert|update|delete|merge|select)\b|\b(add|alter)\s+column\b|incremental|_(merge|insert)_/i;

/** A model's query, or why the manifest does not give one that may be kept. */
export function logicOf(build: DbtBuild, model: DbtNode, project: Project): DbtLogic | { readonly why: string } {
  const { name, compiledCode = '' } = model;
  if (model.isPython) return { why: `${name} is a Python model.` };
  const authored = authoredTexts(build, model, project);
  const named = withPlainNames(compiledCode, inputsOf(build, model));
  const safe = withoutSecrets(named, authored.join('\n'), build, project);
  if ('why' in safe) return { why: `The SQL of ${name} is not kept, since ${safe.why}` };
  const [query, another] = splitStatements(safe.code);
  if (!query || another) return { why: `${name} is not one select statement.` };

  // dbt puts the rows into a table of the contract's types, which may round them.
  const declared = model.declaredColumns.map(({ name: column, type }) => `${column}::${type} as ${column}`);
  const sql = declared.length > 0 ? `select ${declared.join(', ')} from (\n${query.text}\n) as contracted` : query.text;
  // The SQL of each run has that run's time, which is no change of logic.
  const undated = isDated(authored) ? JSON.stringify([sql.replace(TIME_OR_UUID, ''), authored]) : sql;
  // That of an incremental model differs between its first run and the next.
  const logic = isIncremental(model) && model.rawCode ? JSON.stringify(authored) : undated;
  return { sql, templateHash: sha256(logic) };
}

/** Whether each build starts from the rows of the one before, whatever its materialization is called. */
export function isIncremental(model: DbtNode): boolean {
  const { materialized, rawCode = '' } = model;
  if (materialized === 'incremental') return true;
  return !['view', 'table'].includes(materialized) && (readsItself(model) || /\bis_incremental\s*\(/.test(rawCode));
}

export function readsItself({ compiledCode = '', relation }: DbtNode): boolean {
  return relationUses(wholeTokensOf(compiledCode)).some((use) => isSameRelation(use.relation, relation));
}

/** The relations that a model's compiled SQL reads. */
export function inputsOf(build: DbtBuild, model: DbtNode): DbtNode[] {
  const inlined = withInlined(build, model);
  const parents = new Set(inlined.flatMap(({ dependsOn }) => dependsOn));
  return [...parents].flatMap((id) => build.nodes.get(id) ?? []).filter((parent) => !inlined.includes(parent));
}

/** A model, and the ephemeral ones that its SQL holds. */
function withInlined({ nodes }: DbtBuild, model: DbtNode): DbtNode[] {
  const inlinedIn = (id: string): string[] =>
    nodes.get(id)?.dependsOn.filter((parent) => nodes.get(parent)?.materialized === 'ephemeral') ?? [];
  return parentsFirst([model.id], inlinedIn).flatMap((id) => nodes.get(id) ?? []);
}

/** What may have given the model's relation other rows than its compiled SQL does. */
export function otherWriterOf(build: DbtBuild, model: DbtNode, project: Project): string | undefined {
  const { name, materialized, hooks } = model;
  if (hooks.some((hook) => hook.trim() !== '' && !HARMLESS_HOOK.test(hook))) return `${name} has a hook`;
  if (model.hasSqlHeader) return `${name} has a sql_header`;
  if (!build.statuses && isDated(authoredTexts(build, model, project))) return `${name} reads the time of dbt's run`;
  const names = ['postgres', 'default'].map((adapter) => `materialization_${materialized}_${adapter}`);
  const macros = [...build.macros.keys()].filter((id) => names.includes(id.split('.')[2] ?? ''));
  // dbt refreshes a materialized view that exists, whatever its SQL has become.
  const mayDiffer =
    materialized === 'materialized_view' || macroTexts(build, macros).some((text) => WRITES_OTHER_ROWS.test(text));
  return mayDiffer ? `${name} has the materialization ${materialized}` : undefined;
}

/** dbt spells a relation by the project's `quoting`, and with a database that may have another name here. */
function withPlainNames(code: string, inputs: readonly DbtNode[]): string {
  let text = '';
  let done = 0;
  for (const { relation, start, end } of relationUses(wholeTokensOf(code))) {
    if (!inputs.some((input) => isSameRelation(input.relation, relation))) continue;
    text += code.slice(done, start) + qualified(relation).text;
    done = end;
  }
  return text + code.slice(done);
}

function isDated(authored: readonly string[]): boolean {
  return authored.some((text) => READS_THE_RUN.test(text));
}

/** Stands for the logic of a model whose SQL is not kept. */
export function authoredHash(build: DbtBuild, model: DbtNode, project: Project): string {
  return sha256(JSON.stringify(authoredTexts(build, model, project)));
}

/** The templates of a model's SQL, with the macros and the vars that they name. */
function authoredTexts(build: DbtBuild, model: DbtNode, { manifest }: Project): string[] {
  const models = withInlined(build, model);
  const templates = [
    ...models.map(({ rawCode = '' }) => rawCode.replace(/\r\n?/g, '\n')),
    ...macroTexts(
      build,
      models.flatMap(({ macros }) => macros),
    ),
  ];
  const vars = own(manifest.vars, manifest.project);
  const values = [...templates.join('\n').matchAll(/\bvar\(\s*['"](\w+)['"]/g)].map(([, name = '']) => own(vars, name));
  return [...templates, ...values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value ?? null)))];
}

/** A file of the model's SQL that has changed since dbt read it, so that dbt may have built the model again. */
export function editedFileOf(build: DbtBuild, model: DbtNode, { root, manifest }: Project): string | undefined {
  const models = withInlined(build, model);
  const isOwn = (id: string): boolean => id.split('.')[1] === manifest.project;
  const called = models.flatMap(({ macros }) => macros);
  const macros = reachedMacros(build, called)
    .filter(isOwn)
    .flatMap((id) => build.macros.get(id) ?? []);
  return firstEditedFile(root, [
    ...models.filter(({ id }) => isOwn(id)).map(({ path, rawCode }) => ({ path, text: rawCode, isPart: false })),
    ...macros.map(({ path, text }) => ({ path, text, isPart: true })),
  ]);
}

function macroTexts(build: DbtBuild, ids: readonly string[]): string[] {
  return reachedMacros(build, ids).flatMap((id) => build.macros.get(id)?.text ?? []);
}

/** These macros and all that they call, less dbt's own. */
function reachedMacros({ macros }: DbtBuild, ids: readonly string[]): string[] {
  const reached = parentsFirst(ids, (id) => (isDbts(id) ? [] : (macros.get(id)?.calls ?? [])));
  return reached.filter((id) => !isDbts(id)).sort();
}

function isDbts(macro: string): boolean {
  return /^macro\.dbt(_postgres)?\./.test(macro);
}
