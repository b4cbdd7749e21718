import {
  BeginTransactionCommand,
  CommitTransactionCommand,
  ExecuteStatementCommand,
  type RDSDataClient,
  RollbackTransactionCommand,
} from '@aws-sdk/client-rds-data';
import { z } from 'zod';
import type { Row } from '../database.js';
import { retry, retryUntil } from '../retry.js';
import type { Sql } from '../sql.js';
import { attemptsFor, type Effect, isWaking, translate } from './errors.js';

export interface Cluster {
  readonly resourceArn: string;
  readonly secretArn: string;
  readonly database: string;
}

/** The Data API's operations, with retries only where they are safe and with the errors of `database.ts`. */
export interface DataApiCalls {
  run(statement: Sql, effect: Effect, transactionId?: string): Promise<Row[]>;
  begin(): Promise<string>;
  commit(transactionId: string): Promise<void>;
  rollback(transactionId: string): Promise<void>;
}

const cellSchema = z.union(
  [
    z.object({ stringValue: z.string() }).transform((field) => field.stringValue),
    z.object({ isNull: z.literal(true) }).transform(() => null),
  ],
  'Cast every selected column to text',
);
const recordsSchema = z.array(z.array(cellSchema)).default([]);

/** Takes the place of the SDK's retries, which would send a write again, whatever client the caller gave. */
const IN_PLACE_OF_RETRIES = {
  name: 'retryMiddleware',
  step: 'finalizeRequest',
  priority: 'high',
  override: true,
} as const;

export function dataApiCalls(client: RDSDataClient, { database, ...arns }: Cluster, wakingMs: number): DataApiCalls {
  async function call<T>(effect: Effect, send: () => Promise<T>, hasOwnText = false): Promise<T> {
    const deadline = Date.now() + wakingMs;
    try {
      // Waiting for the cluster uses up none of the attempts that other faults get.
      return await retry(
        () => retryUntil(deadline, send, isWaking),
        (error) => attemptsFor(error, effect),
      );
    } catch (error) {
      throw translate(error, effect, hasOwnText);
    }
  }

  return {
    async run(statement, effect, transactionId) {
      const { text, values } = statement.bind((position) => `:p${position}::text`);
      const command = new ExecuteStatementCommand({
        ...arns,
        database,
        transactionId,
        sql: text,
        parameters: values.map((value, index) => ({
          name: `p${index + 1}`,
          value: value === null ? { isNull: true } : { stringValue: value },
        })),
        continueAfterTimeout: effect === 'commits',
        resultSetOptions: { longReturnType: 'STRING' },
      });
      command.middlewareStack.add((next) => next, IN_PLACE_OF_RETRIES);
      const hasOwnText = values.length === 0 && transactionId === undefined;
      return recordsSchema.parse((await call(effect, () => client.send(command), hasOwnText)).records);
    },

    async begin() {
      const command = new BeginTransactionCommand({ ...arns, database });
      return z.string().parse((await call('repeatable', () => client.send(command))).transactionId);
    },

    async commit(transactionId) {
      const command = new CommitTransactionCommand({ ...arns, transactionId });
      command.middlewareStack.add((next) => next, IN_PLACE_OF_RETRIES);
      await call('commits', () => client.send(command));
    },

    async rollback(transactionId) {
      const command = new RollbackTransactionCommand({ ...arns, transactionId });
      await call('repeatable', () => client.send(command));
    },
  };
}
