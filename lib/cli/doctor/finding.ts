import type { z } from 'zod';
import type { Database } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import type { Sql } from '../../database/sql.js';
import type { Project } from '../../project/manifest.js';
import { secretsOf } from '../../project/secrets/secrets.js';

export interface Finding {
  /** Only `error` makes the command fail. */
  readonly status: 'ok' | 'warn' | 'error';
  readonly subject: string;
  readonly message: string;
  readonly fix: string | null;
}

/** What a check of the database looks at. Whatever it does there is rolled back. */
export interface DoctorTarget {
  readonly project: Project;
  readonly database: Database;
}

export function okFinding(subject: string, message: string): Finding {
  return { status: 'ok', subject, message, fix: null };
}

/** The problems, or else the finding that says there are none. */
export function problemsOrOk(problems: readonly Finding[], subject: string, message: string): Finding[] {
  return problems.length > 0 ? [...problems] : [okFinding(subject, message)];
}

/** The rows of a query, which may hold the user's own SQL, as objects. */
export async function queryRows<T>(
  { database, project }: DoctorTarget,
  query: Sql,
  schema: z.ZodType<T>,
): Promise<T[]> {
  const settings = sessionSettings(project.manifest.timezone);
  const text = await secretsOf(project).revealStored(query.text);
  const { rows } = await database.execute([`select to_jsonb(answer) from (${text}) as answer`], {
    settings,
    readOnly: true,
  });
  return rows.map(([row]) => schema.parse(JSON.parse(row ?? 'null')));
}
