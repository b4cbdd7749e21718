import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { SqlError } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import { watchEnvironment } from './environment.js';
import { type MetricName, NAMESPACE } from './metric-names.js';
import { PayloadError } from './payloads.js';

/** Log only names, counts and codes, since an error's message can quote a row. */
export const logger = new Logger({ serviceName: 'annals' });

type Handler<T> = (event: unknown, context: Context) => Promise<T>;

/** Lambda logs what a handler throws and passes it on to queues and state machines, so only codes get out, never messages. */
export function lambdaHandler<T>(handle: Handler<T>): Handler<T> {
  // An early time-out would leave the work suspended, and the next invocation would resume it.
  return middy<unknown, T>({ timeoutEarlyInMillis: 0 })
    .before(({ context }) => logger.addContext(context))
    .onError((request) => {
      const facts = factsOf(request.error);
      const frames = request.error?.stack?.match(/index\.mjs:\d+:\d+/g);
      logger.error('invocation failed', { ...facts, frames });
      const said = [facts.code, facts.sqlState && `SQLSTATE ${facts.sqlState}`, ...facts.causes].filter(Boolean);
      const message = request.error instanceof PayloadError ? request.error.message : said.join(', ');
      request.error = Object.assign(new Error(message), { name: facts.code, stack: `${facts.code}: ${message}` });
    })
    .handler(handle);
}

export interface ErrorFacts {
  readonly code: string;
  readonly sqlState: string | undefined;
  /** The names of the errors behind it, such as AccessDeniedException. */
  readonly causes: readonly string[];
}

export function factsOf(error: unknown): ErrorFacts {
  const chain: Error[] = [];
  for (let link = error; link instanceof Error && !chain.includes(link); link = link.cause) chain.push(link);
  const [code = 'unknown', ...causes] = chain.map((link) => (link instanceof AnnalsError ? link.code : link.name));
  return { code, sqlState: chain.find((link) => link instanceof SqlError)?.fields.sqlState, causes };
}

/** Such a warning holds the name of the webhook's variable and a status, and nothing that the service said. */
export function reportWebhookFailure(warning: string): void {
  logger.warn('webhook not notified', { warning });
  putMetrics({ Deployment: watchEnvironment.parse(process.env).ANNALS_DEPLOYMENT }, { WebhooksFailed: 1 });
}

/** Writes metrics to the log, where CloudWatch picks them up. */
export function putMetrics(dimensions: Record<string, string>, values: Partial<Record<MetricName, number>>): void {
  const metrics = new Metrics({ namespace: NAMESPACE });
  // Powertools would add `service`, which the alarms do not have.
  metrics.clearDefaultDimensions();
  for (const [name, value] of Object.entries(dimensions)) metrics.addDimension(name, value);
  for (const [name, value] of Object.entries(values)) {
    metrics.addMetric(name, name.endsWith('Seconds') ? 'Seconds' : 'Count', value);
  }
  metrics.publishStoredMetrics();
}

/** For SDK clients, which otherwise wait for ever. */
export const SDK_TIMEOUTS = { requestHandler: { connectionTimeout: 3_000, socketTimeout: 10_000 } };
