import { z } from 'zod';
import { type Location, UsageError } from '../../errors.js';
import type { Manifest, Target } from '../manifest.js';
import { EVENT_TYPES, WEBHOOK_TYPES } from '../webhook.js';
import { hasOnlyKeys, withFormShown, words } from './schemas.js';

// Each has a message of its own, since the usual one quotes the value, which may be a webhook's address.
const VARIABLE = "must be the name of an environment variable, which holds the webhook's address";
const ADDRESS =
  "must be an email address, or a webhook such as {type: slack, url_env: SLACK_URL}. A webhook's address is a secret, and goes into that variable";

const email = z.string().pipe(z.email(ADDRESS));
const event = z.enum(EVENT_TYPES, `must be one of ${EVENT_TYPES.join(', ')}`);

const webhook = z.strictObject({
  type: z.enum(WEBHOOK_TYPES, 'must be slack, teams or webhook'),
  url_env: z.string(VARIABLE).regex(/^[A-Za-z_]\w*$/, VARIABLE),
  events: words.pipe(z.array(event).min(1, 'must name at least one event')).optional(),
  targets: words.pipe(z.array(z.string()).min(1, 'must name at least one target')).optional(),
});

const oneOrSeveral = withFormShown(
  z.union([email, webhook, z.array(z.union([email, webhook]))]),
  (given) => [given].flat().every((one) => typeof one === 'string' || hasOnlyKeys(one, Object.keys(webhook.shape))),
  'must list email addresses, and webhooks such as {type: slack, url_env: SLACK_URL}, which may also have events and ' +
    "targets. A webhook's address is a secret, and goes into that environment variable",
);

export const notify = oneOrSeveral
  .transform((given) => [given].flat())
  .refine((items) => {
    const variables = webhooksIn(items).map(({ url_env }) => url_env);
    return new Set(variables).size === variables.length;
  }, 'has two webhooks with one url_env, which would get each message twice. Keep one');

export const consoleUrl = z
  .string()
  .regex(/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/, "must be the console's address, such as https://close.example.com")
  .refine((text) => URL.canParse(text), 'is not a valid address');

type Recipient = string | z.output<typeof webhook>;

export function notifySettings(
  settings: { readonly notify: readonly Recipient[]; readonly console_url?: string | undefined },
  target: Target,
): Pick<Manifest, 'webhooks' | 'consoleUrl'> {
  const webhooks = webhooksIn(settings.notify)
    .filter(({ targets }) => targets?.includes(target.name) ?? true)
    .map(({ type, url_env: urlEnv, events }) => ({ type, urlEnv, events }));
  return { webhooks: webhooks.length > 0 ? webhooks : undefined, consoleUrl: settings.console_url };
}

/** What a template reads is kept in the manifest, or sent to the database. */
export function refuseWebhooksInTemplates(
  recipients: readonly Recipient[],
  { env, secrets = [] }: Manifest,
  location: Location,
): void {
  const read = webhooksIn(recipients).find(({ url_env }) => Object.hasOwn(env, url_env) || secrets.includes(url_env));
  if (!read) return;
  throw new UsageError(
    'secret_env_var',
    `${read.url_env} holds a webhook's address, which is a secret, and the project also reads it with env_var. Give the webhook a variable of its own.`,
    { location },
  );
}

function webhooksIn(recipients: readonly Recipient[]): z.output<typeof webhook>[] {
  return recipients.filter((item) => typeof item !== 'string');
}
