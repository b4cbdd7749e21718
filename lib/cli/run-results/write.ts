import { sessionSettings } from '../../database/settings.js';
import type { NodeContext } from '../../engine/context.js';
import { hideSecrets, isSecretName } from '../../files/text/secrets.js';
import { entriesOf, isOfNode } from '../../ledger/entries.js';
import { findRun } from '../../ledger/runs.js';
import { MacroLibrary } from '../../project/context/macro-library.js';
import { type Data, type DataMap, isDataMap, isList, toData } from '../../project/data.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { storingFailures } from '../../project/store-failures.js';
import { dbtResults } from '../../run/dbt-results.js';
import { databaseOfTarget } from '../../run/disposable-stores.js';
import type { RunRequest } from '../../run/request.js';
import { databaseName } from '../../run/run-context.js';
import { version } from '../../version.js';
import type { Invocation } from '../invocation.js';
import { metadataOf, removeTargetFile, wantsTargetFiles, writeTargetFile } from '../target-files.js';
import { HIDDEN, resultsPath, SCHEMA_URL } from './file.js';

interface Contents {
  readonly id: string;
  readonly startedAt: string;
  readonly seconds: number;
  readonly results: readonly DataMap[];
  /** Under dbt's names. */
  readonly args: Readonly<Record<string, unknown>>;
  /** What only a retry by annals needs. */
  readonly own?: Readonly<Record<string, unknown>>;
}

export interface EndedRun {
  readonly id: string;
  readonly request: RunRequest & { readonly storeFailures?: boolean };
  /** The queries that this process rendered. */
  readonly compiled?: NodeContext['compiled'];
}

/** From the ledger, so that it is the same for a run that was resumed, or done by a stack. */
export function writeRunResults(invocation: Invocation, ended: EndedRun): Promise<void> {
  const { id, request, compiled = new Map() } = ended;
  return write(invocation, async () => {
    const loaded = await invocation.project();
    const project = request.storeFailures ? storingFailures(loaded) : loaded;
    const database = await databaseOfTarget(project, await invocation.database());
    const run = await findRun(database, id);
    if (!run) throw new Error(`The ledger has no run ${id}.`);
    const context = {
      project,
      database,
      databaseName: await databaseName(database),
      settings: sessionSettings(project.manifest.timezone),
      selected: [],
      fullRefresh: request.fullRefresh ?? false,
      log: () => undefined,
      compiled,
      run,
    };
    const [start, end] = request.eventTime?.map((time) => time.replace('Z', '')) ?? [];
    return {
      id,
      startedAt: run.startedAt,
      seconds: (Date.parse(run.finishedAt ?? run.startedAt) - Date.parse(run.startedAt)) / 1000,
      results: await dbtResults(context, (await entriesOf(database, id)).filter(isOfNode)),
      args: {
        which: request.command,
        select: request.select ?? [],
        exclude: request.exclude ?? [],
        threads: request.threads,
        empty: request.empty ?? false,
        full_refresh: request.fullRefresh || undefined,
        fail_fast: request.failFast,
        store_failures: request.storeFailures || undefined,
        event_time_start: start,
        event_time_end: end,
      },
      own: { clock: request.retry?.clock ?? run.clock, at: run.pinned ? run.clock : undefined },
    };
  });
}

export function writeOperationResult(
  invocation: Invocation,
  call: { id: string; macro: string; args: Record<string, unknown>; startedAt: string },
  error: string | undefined,
): Promise<void> {
  const { id, macro, args, startedAt } = call;
  return write(invocation, async () => {
    const project = await invocation.project();
    const { manifest } = project;
    const found = MacroLibrary.of(manifest).anywhere(manifest.project, macro);
    const seconds = (Date.now() - Date.parse(startedAt)) / 1000;
    const result = {
      status: error === undefined ? 'success' : 'error',
      timing: [{ name: 'execute', started_at: startedAt, completed_at: new Date().toISOString() }],
      thread_id: 'MainThread',
      execution_time: seconds,
      adapter_response: {},
      message: error === undefined ? null : hideSecrets(secretsOf(project).hide(error), invocation.terminal.env),
      failures: error === undefined ? 0 : 1,
      batch_results: null,
      unique_id: `macro.${found?.package ?? manifest.project}.${found?.name ?? macro}`,
      compiled: false,
      compiled_code: null,
      relation_name: null,
    };
    const asked = { which: 'run-operation', macro, args: await withoutSecrets(invocation, args) };
    return { id, startedAt, seconds, results: [result], args: asked };
  });
}

export async function removeRunResults(invocation: Invocation): Promise<void> {
  if (wantsTargetFiles(invocation)) await removeTargetFile(await resultsPath(invocation));
}

async function write(invocation: Invocation, contents: () => Promise<Contents>): Promise<void> {
  if (!wantsTargetFiles(invocation)) return;
  await writeTargetFile(invocation, await resultsPath(invocation), async () =>
    documentOf(invocation, await contents()),
  );
}

async function documentOf(invocation: Invocation, contents: Contents): Promise<unknown> {
  const { seconds, results, args, own } = contents;
  const { options, root } = invocation;
  const { manifest } = await invocation.project();
  return {
    metadata: metadataOf(SCHEMA_URL, manifest, contents),
    results,
    elapsed_time: seconds,
    args: {
      ...args,
      invocation_command: manifest.args?.invocation_command ?? `annals ${args.which}`,
      project_dir: root,
      profile: options.profile,
      target: options.target,
      vars: await withoutSecrets(invocation, invocation.vars()),
      warn_error_options: options.warnErrorOptions === undefined ? undefined : manifest.flags?.warn_error_options,
      annals: { version, ...own },
    },
  };
}

/** A mapping from the command line as plain JSON, less the value of each key that is named like a secret. */
async function withoutSecrets(invocation: Invocation, mapping: Readonly<Record<string, unknown>>): Promise<Data> {
  const secrets = secretsOf(await invocation.project());
  const plain = (data: Data): Data => {
    if (typeof data === 'string') return hideSecrets(data, invocation.terminal.env, secrets.names);
    if (isList(data)) return data.map(plain);
    if (!isDataMap(data)) return data;
    if (typeof data.$time === 'string') return data.$time;
    return Object.fromEntries(
      Object.entries(data).map(([key, item]) => [key, isSecretName(key) ? HIDDEN : plain(item)]),
    );
  };
  return plain(toData(mapping, 'plain'));
}
