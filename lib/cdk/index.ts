/**
 * Deploys annals on AWS. The construct `Annals` is `storage.ts`, which holds the data and is retained, and
 * `service.ts`, which holds functions, schedules and alarms. `stacks.ts` puts the same two into a stack each.
 * `rollback.ts` lets CloudFormation roll back a creation that failed.
 */
export { Annals } from './annals.js';
export type { ConsoleProps, OidcProps } from './console/props.js';
export type { AnnalsProps, Backup, Capacity, LineageProps } from './props.js';
export { type DataApiConnectionProps, TransferConnection } from './transfer-connection.js';
