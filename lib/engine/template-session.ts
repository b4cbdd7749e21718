import { randomUUID } from 'node:crypto';
import type { Database, Settings, Table } from '../database/database.js';
import { restoreTemporary, saveTemporary } from '../ledger/temporary-objects.js';
import type { Secrets } from '../project/secrets/secrets.js';

const TEMPORARY = /\b(?:temp|temporary|pg_temp)\b/i;
const SET = /^set\s+(?:session\s+(?!authorization\b))?(?!\s|local\b|transaction\b|constraints\b|characteristics\b)/i;
const RESET = /^reset\s/i;

/** A setting must not outlast its transaction, since others use the connection next. */
export function asLocal(statement: string): string {
  return statement.replace(SET, 'set local ');
}

/** What a connection would keep from one query of a node's templates to the next: settings and temporary objects. */
export class TemplateSession {
  readonly #id = randomUUID();
  readonly #settings: string[] = [];
  #hasObjects = false;

  constructor(private readonly runId: string) {}

  /** The statements that give another transaction this state. */
  get setup(): string[] {
    return [...this.#settings, ...(this.#hasObjects ? [restoreTemporary(this.#id).text] : [])];
  }

  /** Runs statements in one transaction. They may hold the values of secrets, which the session does not keep. */
  async execute(
    database: Database,
    statements: readonly string[],
    { settings, secrets }: { settings: Settings; secrets: Secrets },
  ): Promise<Table> {
    const local = statements.map(asLocal);
    const scripts = [...(await Promise.all(this.setup.map((statement) => secrets.reveal(statement)))), ...local];
    let result: Table;
    if (this.#hasObjects || statements.some((statement) => TEMPORARY.test(statement))) {
      [result, this.#hasObjects] = await database.transact(
        async (transaction) =>
          [
            await transaction.execute(scripts.join('\n;\n')),
            await saveTemporary(transaction, this.runId, this.#id),
          ] as const,
        { settings },
      );
    } else result = await database.execute(scripts, { settings });
    const lasting = local.filter((statement, at) => statement !== statements[at] || RESET.test(statement));
    this.#settings.push(...lasting.map((statement) => secrets.withMarkers(statement)));
    return result;
  }
}
