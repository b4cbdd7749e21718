export const WEBHOOK_TYPES = ['slack', 'teams', 'webhook'] as const;

export const EVENT_TYPES = [
  'failed',
  'awaiting_approval',
  'restated',
  'schema_changed',
  'contract_changed',
  'contract_broken',
  'signed',
  'approved',
  'rejected',
  'revoked',
  'withdrawn',
] as const;

export interface Webhook {
  readonly type: (typeof WEBHOOK_TYPES)[number];
  /** The variable that holds its address, which is a secret. The name stands for the webhook everywhere. */
  readonly urlEnv: string;
  /** Absent: all. */
  readonly events?: readonly (typeof EVENT_TYPES)[number][] | undefined;
}
