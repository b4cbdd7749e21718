/** Every reason why a report cannot be replayed exactly, with its advice. */
import { isSameRelation } from '../../database/sql.js';
import type { Manifest, ProjectNode, ReportNode } from '../../project/manifest.js';

/** Why a report cannot be replayed exactly. */
export interface Obstacle {
  readonly code:
    | 'live_input'
    | 'incremental_model'
    | 'unsteady_function'
    | 'missing_history'
    | 'missing_secret'
    | 'not_reproduced';
  /** The source, model, seed or snapshot. */
  readonly input: string;
  readonly message: string;
  /** What makes later versions replayable, such as the YAML of a snapshot. */
  readonly fix: string | null;
}

const COMMENTS_AND_STRINGS = /\{#[\s\S]*?#\}|--[^\n]*|\/\*[\s\S]*?\*\/|'(?:[^']|'')*'|"(?:[^"]|"")*"/g;
const CLOCK_WORDS = 'current_date|current_time|current_timestamp|localtime|localtimestamp';
const CLOCK_CALLS = 'now|clock_timestamp|statement_timestamp|transaction_timestamp|timeofday';
const RANDOM_CALLS = 'random|random_normal|gen_random_uuid|uuid_generate_v[14]|uuidv[47]|nextval';
/** Python's `datetime.now()` is rendered into the SQL, which is kept. `age` of one time measures from today. */
const VOLATILE_CALL = new RegExp(
  `\\b(?:${CLOCK_WORDS})\\b|(?<!datetime\\.)\\b(?:${CLOCK_CALLS}|${RANDOM_CALLS})\\s*\\(|\\bage\\s*\\((?=[^,()]*\\))`,
  'i',
);
const RELATIVE_TIME = /^'(?:now|today|yesterday|tomorrow)'$/i;

/** The inputs of a report, as the project has it today, that keep its versions from being replayed exactly. */
export function replayObstacles(manifest: Manifest, report: ReportNode): Obstacle[] {
  const reached = new Set([report.model]);
  const obstacles: Obstacle[] = [];
  for (const id of reached) {
    const node = manifest.nodes[id];
    if (!node || node.kind === 'snapshot' || node.kind === 'seed') continue;
    if (node.kind !== 'model') {
      if (!isSnapshotTable(manifest, node)) {
        const obstacle = liveInput(id, node.kind, node.name);
        obstacles.push({ ...obstacle, fix: existingSnapshotAdvice(manifest, node) ?? obstacle.fix });
      }
    } else if (node.materialized === 'incremental') obstacles.push(incrementalModel(node.name));
    else {
      obstacles.push(...volatileFunction(node.name, withMacros(manifest, node.template.text)));
      for (const parent of node.dependsOn) reached.add(parent);
    }
  }
  return obstacles;
}

export function liveInput(node: string, kind: string, name: string): Obstacle {
  if (kind !== 'source') {
    const message = `It reads the ${kind} ${name}, whose earlier contents annals does not know.`;
    const fix = kind === 'approvals' ? null : `Build ${name} with annals before the report's model.`;
    return { code: 'live_input', input: name, message, fix };
  }
  const [, , source = '', ...rest] = node.split('.');
  const table = rest.join('.');
  const input = `${source}.${table}`;
  const message = `It reads the live source ${input}, which keeps no past.`;
  return { code: 'live_input', input, message, fix: newSnapshotAdvice(table, `source('${source}', '${table}')`) };
}

export function incrementalModel(name: string): Obstacle {
  const message = `It reads the incremental model ${name}, whose rows depend on when it was run.`;
  return { code: 'incremental_model', input: name, message, fix: newSnapshotAdvice(name, `ref('${name}')`) };
}

/** `code` is SQL, or a template of it. */
export function volatileFunction(model: string, code: string): Obstacle[] {
  const codeOnly = code.replace(COMMENTS_AND_STRINGS, (found: string, offset: number) => {
    if (!RELATIVE_TIME.test(found)) return ' ';
    const around = code.slice(Math.max(0, offset - 20), offset + found.length + 20);
    return /\b(date|timestamp|timestamptz)\s*'|'\s*(::|as\b)\s*(date|time)/i.test(around) ? 'now()' : ' ';
  });
  const call = VOLATILE_CALL.exec(codeOnly)?.[0]
    .toLowerCase()
    .replace(/\s*\($/, '()');
  if (!call) return [];
  const isRandom = new RegExp(RANDOM_CALLS).test(call);
  return [
    {
      code: 'unsteady_function',
      input: model,
      message: `The model ${model} calls ${call}, which gives another value each time.`,
      fix: isRandom
        ? 'Derive the value from the row, such as with md5 of its key.'
        : `Write '{{ run_started_at }}'::timestamptz in its place: that is kept with each version.`,
    },
  ];
}

/** A table that a model reads without `ref` or `source`, or a function that may. */
export function undeclaredRead(model: string, { kind, name }: { kind: string; name: string }): Obstacle {
  return kind === 'relation'
    ? {
        code: 'live_input',
        input: name,
        message: `The model ${model} reads ${name} by name, as it is today.`,
        fix: `For later versions, read a snapshot of it through {{ ref() }}.`,
      }
    : {
        code: 'unsteady_function',
        input: model,
        message: `The model ${model} calls ${name}(), which may read tables as they are today.`,
        fix: 'If it only computes, declare it immutable. Otherwise move its query into a model.',
      };
}

export function missingHistory(input: string, message: string): Obstacle {
  return { code: 'missing_history', input, message, fix: null };
}

export function missingSecret(model: string, variable: string): Obstacle {
  return {
    code: 'missing_secret',
    input: model,
    message: `The model ${model} reads the secret ${variable}, of which annals keeps only the name.`,
    fix: `Set ${variable} to the value that it had then.`,
  };
}

export function notReproduced(report: string, version: number): Obstacle {
  return {
    code: 'not_reproduced',
    input: report,
    message:
      `The logic of version ${version} does not give its own digest on its own data. A hook or a person may have ` +
      'changed a table on the way, the SQL may depend on row order, a secret may have another value now, or history was undone or erased.',
    fix: null,
  };
}

export function describeObstacles(obstacles: readonly Obstacle[]): string {
  return obstacles.map(({ message, fix }) => (fix ? `${message}\n${fix}` : message)).join('\n\n');
}

function newSnapshotAdvice(name: string, relation: string): string {
  return [
    `For later versions, add snapshots/${name}_snapshot.yml, with the column that names a row as its unique_key:`,
    '',
    '  snapshots:',
    `    - name: ${name}_snapshot`,
    `      relation: ${relation}`,
    '      config: {unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate}',
    '',
    `Then read {{ ref('${name}_snapshot') }} where dbt_valid_to is null in its place.`,
  ].join('\n');
}

/** For a source that the project snapshots already. */
function existingSnapshotAdvice({ nodes }: Manifest, input: ProjectNode): string | undefined {
  if (input.kind !== 'source') return undefined;
  const snapshot = Object.values(nodes).find(
    ({ kind, dependsOn }) => kind === 'snapshot' && dependsOn.includes(input.id),
  );
  return snapshot && `For later versions, read the current rows of {{ ref('${snapshot.name}') }} in its place.`;
}

function isSnapshotTable({ nodes }: Manifest, { relation }: ProjectNode): boolean {
  return Object.values(nodes).some((node) => node.kind === 'snapshot' && isSameRelation(node.relation, relation));
}

/** A template, and the macros that it names, and those that they name. */
function withMacros({ macros }: Manifest, template: string): string {
  const texts = new Set([template]);
  for (const text of texts) {
    const called = new Set(text.match(/\w+(?=\s*\()/g));
    for (const macro of macros) if (called.has(macro.name)) texts.add(macro.template.text);
  }
  return [...texts].join('\n');
}
