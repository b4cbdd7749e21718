import { z } from 'zod';
import { AnnalsError, messageOf } from '../../errors.js';
import { CallTimeoutError, ConnectionError, DatabaseWakingError, OutcomeUnknownError, SqlError } from '../database.js';
import { isConflict } from '../retry.js';

/**
 * What a call does, which decides what a failure means.
 * - `repeatable`: sending it twice does no harm.
 * - `commits`: it may take effect although it fails.
 * - `uncommitted`: it is a step of a transaction, which is rolled back if it fails.
 */
export type Effect = 'repeatable' | 'commits' | 'uncommitted';

type Kind = 'waking' | 'not-sent' | 'no-access' | 'sql' | 'timeout' | 'lost' | 'bad-result' | 'expired' | 'refused';

const KINDS = new Map<string, Kind>([
  ['DatabaseResumingException', 'waking'],
  // A cluster that has begun to wake is too small for the call.
  ['ThrottlingException', 'waking'],
  ['ECONNREFUSED', 'not-sent'],
  ['ENOTFOUND', 'not-sent'],
  ['EAI_AGAIN', 'not-sent'],
  ['CredentialsProviderError', 'no-access'],
  ['HttpEndpointNotEnabledException', 'no-access'],
  ['InvalidResourceStateException', 'no-access'],
  ['InvalidSecretException', 'no-access'],
  ['SecretsErrorException', 'no-access'],
  ['DatabaseNotFoundException', 'no-access'],
  ['StatementTimeoutException', 'timeout'],
  ['UnsupportedResultException', 'bad-result'],
  ['TransactionNotFoundException', 'expired'],
]);

/** A cluster that has slept for a day needs half a minute. */
export const WAKING_MS = 120_000;
const ATTEMPTS = 5;

const failureSchema = z
  .object({
    name: z.string().optional(),
    code: z.string().optional(),
    $metadata: z
      .object({ httpStatusCode: z.number().optional(), clockSkewCorrected: z.boolean().optional() })
      .optional(),
  })
  .catch({});

const SQL_STATE = /; SQLState: (\w{5})\s*$/;
const PART = /(?:; |\n +)(Detail|Hint|Position|Where|Internal Query|Internal Position): /;

export function isWaking(error: unknown): boolean {
  return kindOf(error) === 'waking';
}

export function attemptsFor(error: unknown, effect: Effect): number {
  const kind = kindOf(error);
  if (kind === 'not-sent') return ATTEMPTS;
  if (effect !== 'repeatable') return 1;
  // A cluster that is waking can also show as a time-out.
  if (kind === 'timeout') return 2;
  return kind === 'lost' || isConflict(sqlStateOf(error)) ? ATTEMPTS : 1;
}

/** `hasOwnText`: a position in the statement that was sent is one in the caller's text. */
export function translate(error: unknown, effect: Effect, hasOwnText: boolean): AnnalsError {
  const kind = kindOf(error);
  const reason = messageOf(error).replace(/\.$/, '');
  if (effect === 'commits' && ['lost', 'timeout', 'bad-result'].includes(kind)) return new OutcomeUnknownError(error);
  switch (kind) {
    case 'sql':
      return sqlErrorOf(error, hasOwnText);
    case 'waking':
      return new DatabaseWakingError(`The cluster is still waking, or is overloaded: ${reason}. Try again.`, error);
    case 'timeout':
      return new CallTimeoutError(
        'The statement was cancelled, because the Data API ends a call after 45 seconds.',
        { sqlState: '57014', hint: 'Make it a model, which may run for longer.' },
        error,
      );
    case 'no-access':
      return new ConnectionError(
        `The Data API gave no access: ${reason}. Check the credentials, the ARNs of the cluster and its secret, ` +
          'and that the Data API is enabled.',
        error,
      );
    case 'bad-result':
    case 'refused':
      return new AnnalsError('data_api_refused', `The Data API refused a call: ${reason}.`, { cause: error });
    default:
      return new ConnectionError(`The database did not answer through the Data API: ${reason}. Try again.`, error);
  }
}

function kindOf(error: unknown): Kind {
  const { name = '', code = '', $metadata } = failureSchema.parse(error);
  const status = $metadata?.httpStatusCode;
  const known = KINDS.get(name) ?? KINDS.get(code);
  if (known) return known;
  if (name === 'DatabaseErrorException') {
    const sqlState = sqlStateOf(error);
    if (sqlState?.startsWith('28') || (sqlState === '3D000' && messageOf(error).startsWith('FATAL')))
      return 'no-access';
    // Only an error of PostgreSQL's that leaves the session alive proves that the statement changed nothing.
    return sqlState && messageOf(error).startsWith('ERROR: ') ? 'sql' : 'lost';
  }
  if (status === 429 || $metadata?.clockSkewCorrected) return 'not-sent';
  if (status === 403) return 'no-access';
  return status !== undefined && status >= 400 && status < 500 && status !== 408 ? 'refused' : 'lost';
}

function sqlStateOf(error: unknown): string | undefined {
  return SQL_STATE.exec(messageOf(error))?.[1];
}

function sqlErrorOf(error: unknown, hasOwnText: boolean): SqlError {
  const [message = '', ...rest] = messageOf(error).slice('ERROR: '.length).replace(SQL_STATE, '').split(PART);
  const part = (label: string): string | undefined =>
    rest.find((_, index) => index % 2 === 1 && rest[index - 1] === label);
  const position = hasOwnText ? Number(part('Position')) || undefined : undefined;
  return new SqlError(
    message,
    { sqlState: sqlStateOf(error), detail: part('Detail'), hint: part('Hint'), position },
    error,
  );
}
