import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { readProject } from '../contracts/read-project.js';
import type { Database } from '../database/database.js';
import { AnnalsError, UsageError } from '../errors.js';
import { parseMoment } from '../history/moment.js';
import type { Session, Stores } from '../history/session.js';
import { ledgerApprovals } from '../ledger/approvals.js';
import { type DataMap, mapOf } from '../project/data.js';
import { dbtVariable } from '../project/flags.js';
import { type LoadOptions, readProjectFile, readTarget, readTimezone } from '../project/load-project.js';
import type { Manifest, Project } from '../project/manifest.js';
import { nearestFolderWith } from '../project/nearest-folder.js';
import { readOutline } from '../project/outline.js';
import { type Profile, readProfile } from '../project/profiles.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { isBareDate } from '../reports/approvals/dating.js';
import { storesOfTarget, withLedgerOf } from '../run/disposable-stores.js';
import { openExistingSession, openSession } from '../run/open-session.js';
import { inheritedZone } from '../run/scope-zone.js';
import { withWarningOptions } from './dbt-flags.js';
import { type CommonOptions, commonOptions, parseMapping, parseOptions } from './flags.js';
import { type DatabaseUse, openLocalArchive, openLocalDatabase } from './local-stores.js';
import type { Stack } from './stack/stack.js';
import { type StatusLine, statusLine } from './status-line.js';
import { type Paint, painter, printable, type Terminal } from './terminal.js';

/** One command line: its options, and the project and stores that they name, each opened when first needed. */
export class Invocation {
  readonly options: CommonOptions;
  readonly terminal: Terminal;
  readonly paint: Paint;
  /** The project folder. */
  readonly root: string;
  readonly status: StatusLine;
  readonly #given: Partial<Stores>;
  readonly #beforeClose: (() => Promise<void>)[] = [];
  /** The command line, as templates see it. */
  readonly #args: () => DataMap;
  #profile: Promise<Profile | undefined> | undefined;
  #project: Promise<Project> | undefined;
  #historyProject: Promise<Project> | undefined;
  #database: Promise<Database> | undefined;
  #stack: Promise<Stack> | undefined;

  constructor(options: unknown, terminal: Terminal, stores: Partial<Stores>, args: () => DataMap = () => ({})) {
    this.#args = args;
    this.options = parseOptions(commonOptions, options);
    this.#given = stores;
    this.terminal = terminal;
    this.status = statusLine(terminal);
    this.paint = painter(terminal.color && !this.options.json);
    this.root = resolve(terminal.cwd, this.options.project ?? this.options.projectDir ?? projectFolder(terminal));
  }

  /** The same command line on another project folder. The caller closes it. */
  in(folder: string): Invocation {
    return new Invocation({ ...this.options, project: folder }, this.terminal, this.#given, this.#args);
  }

  /** The same command line with other options, which templates see as `args`. The caller closes it. */
  with(options: Partial<CommonOptions>, args: () => DataMap): Invocation {
    return new Invocation({ ...this.options, ...options }, this.terminal, this.#given, args);
  }

  /** A line of progress: on stdout, unless that is kept for JSON. */
  say(line: string): void {
    this.status.clear();
    (this.options.json ? this.terminal.err : this.terminal.out)(`${line}\n`);
  }

  warn(message: string): void {
    this.status.clear();
    this.terminal.err(`${this.paint('yellow', 'warning:')} ${printable(message)}\n`);
  }

  /** The deployment that `--stack` names, which then gives the project and the stores. */
  stack(): Promise<Stack> | undefined {
    const { stack: name } = this.options;
    const note = (text: string): void => this.terminal.err(`${this.paint('dim', text)}\n`);
    if (name !== undefined) this.#stack ??= import('./stack/stack.js').then(({ Stack }) => Stack.open(name, note));
    return this.#stack;
  }

  project(): Promise<Project> {
    this.#project ??= (this.stack()?.then((stack) => stack.project()) ?? this.#loadProject()).then((project) =>
      withWarningOptions(project, this.options),
    );
    return this.#project;
  }

  /** The project in the folder, also under `--stack`, which then gives only its target, its vars and its variables. */
  async workingTree({ isOutline = false } = {}): Promise<Project> {
    if (!this.stack()) return isOutline ? this.outline() : this.project();
    const { target, env, args } = (await this.project()).manifest;
    const project = await (isOutline ? readOutline : readProject)(this.root, {
      env: { ...env, ...this.terminal.env },
      vars: mapOf(args?.vars),
      target,
    });
    return { ...project, manifest: { ...project.manifest, target } };
  }

  /** For commands that run no model: the project, or only its outline if annals cannot parse it. */
  historyProject(): Promise<Project> {
    this.#historyProject ??= this.stack() ? this.project() : this.project().catch(() => this.#readOutline());
    return this.#historyProject;
  }

  /** For commands that take the models from dbt. Ask for it before the stores, and the project is never parsed. */
  outline(): Promise<Project> {
    this.#project ??= this.stack() ? this.project() : this.#readOutline();
    return this.#project;
  }

  /** The first call decides how it is opened. */
  database(use: DatabaseUse = {}): Promise<Database> {
    if (this.#given.database) return Promise.resolve(this.#given.database);
    this.#database ??=
      this.stack()?.then((stack) => stack.database(use)) ?? openLocalDatabase(this, () => this.profile(), use);
    return this.#database;
  }

  /** Whether the command has opened the embedded database. */
  async usedEmbedded(): Promise<boolean> {
    return (await this.#database?.catch(() => undefined))?.driver === 'pglite';
  }

  /** Whether the command line or its environment names a database, whatever the project says. */
  namesDatabase(): boolean {
    return Boolean(this.#given.database ?? this.options.db ?? this.options.stack ?? this.terminal.env.ANNALS_DB);
  }

  /** What Ctrl-C aborts in a run. Nothing can cancel a statement of the embedded database, so there it ends the process. */
  async cancellation(): Promise<AbortSignal | undefined> {
    return (await this.database()).driver === 'pglite' ? undefined : this.terminal.interrupted();
  }

  async archive(): Promise<Stores['archive']> {
    return (
      this.#given.archive ?? (await this.stack())?.archive() ?? openLocalArchive(this, await this.historyProject())
    );
  }

  async stores({ mayBeLost = false } = {}): Promise<Stores> {
    const database = await this.database({ mayBeLost });
    const approvals = (await (await this.stack())?.approvals()) ?? ledgerApprovals(database);
    return storesOfTarget(await this.historyProject(), {
      database,
      archive: await this.archive(),
      approvals,
      ...this.#given,
    });
  }

  /** For commands that write. */
  async session(): Promise<Session> {
    return openSession(await this.historyProject(), await this.stores());
  }

  /** For commands that need runs to have happened. */
  async existingSession(): Promise<Session> {
    return openExistingSession(await this.historyProject(), await this.stores());
  }

  vars(): Record<string, unknown> {
    return parseMapping(this.options.vars ?? '', '--vars');
  }

  /** Known without reading the whole project, so that a broken model does not stop a look at the database. */
  async timezone(): Promise<string> {
    const deployed = this.stack() && (await this.project()).manifest;
    const named = deployed ? !deployed.inheritsTimezone && deployed.timezone : readTimezone(this.root);
    if (named) return named;
    const found = deployed ?? (await this.#readTarget().catch(unlessUsageError));
    const database = await this.database();
    if (!found) return inheritedZone(database, undefined);
    const { project, target } = found;
    return inheritedZone(await withLedgerOf(target, database), { project, targetSchema: target.schema });
  }

  /** A time that the user wrote, in the project's zone unless it names one. */
  async moment(text: string, what: string): Promise<string> {
    return parseMoment(text, await this.timezone(), what);
  }

  /** The pinned clock, if there is one. */
  async at(): Promise<string | undefined> {
    return this.options.at === undefined ? undefined : this.moment(this.options.at, '--at');
  }

  /** The same for an approval, where a date without a time means some time on that day. */
  async decidedAt(): Promise<string | undefined> {
    const moment = await this.at();
    return isBareDate(this.options.at ?? '') ? this.options.at?.trim() : moment;
  }

  /** The database may quote a secret in an error of any query that reads a view or stored SQL. */
  async withoutSecrets(error: unknown): Promise<unknown> {
    const project = await (this.#historyProject ?? this.#project)?.catch(() => undefined);
    if (project && error instanceof AnnalsError) error.message = secretsOf(project).hide(error.message);
    return error;
  }

  beforeClose(task: () => Promise<void>): void {
    this.#beforeClose.push(task);
  }

  async close(): Promise<void> {
    this.status.clear();
    const database = await this.#database?.catch(() => undefined);
    // What is left behind goes with a later run.
    for (const task of this.#beforeClose) await task().catch(() => undefined);
    await database?.close();
    (await this.#stack?.catch(() => undefined))?.close();
  }

  async #loadProject(): Promise<Project> {
    return readProject(this.root, await this.#loadOptions());
  }

  async #readOutline(): Promise<Project> {
    return readOutline(this.root, await this.#loadOptions());
  }

  async #readTarget(): Promise<Pick<Manifest, 'project' | 'target'>> {
    return readTarget(this.root, await this.#loadOptions());
  }

  async #loadOptions(): Promise<LoadOptions> {
    const { target } = this.options;
    const profile = await this.profile();
    return {
      env: this.terminal.env,
      vars: this.vars(),
      args: this.#args(),
      ...(profile ? { target: profile } : target ? { target: { name: target } } : {}),
    };
  }

  projectFile(): ReturnType<typeof readProjectFile> {
    return readProjectFile(this.root, { env: this.terminal.env, vars: this.vars() });
  }

  profile(): Promise<Profile | undefined> {
    const { profile, target, profilesDir } = this.options;
    const { env, cwd } = this.terminal;
    this.#profile ??= (async () =>
      readProfile({
        root: this.root,
        profileName: profile ?? (await this.projectFile()).profile,
        target,
        vars: this.vars(),
        profilesDir: profilesDir && resolve(cwd, profilesDir),
        env,
      }))();
    return this.#profile;
  }
}

/** As in dbt, a command works from any folder of a project. A relative `DBT_PROJECT_DIR` may not hold from there. */
function projectFolder({ cwd, env }: Terminal): string {
  const named = dbtVariable(env, 'PROJECT_DIR')?.value;
  if (named && existsSync(resolve(cwd, named, 'dbt_project.yml'))) return named;
  return nearestFolderWith('dbt_project.yml', cwd) ?? named ?? '.';
}

/** A command that needs the project reports its faults when it loads it. */
function unlessUsageError(error: unknown): undefined {
  if (error instanceof UsageError) return undefined;
  throw error;
}
