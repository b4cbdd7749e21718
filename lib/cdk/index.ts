export { Annals } from './annals.js';
export type { AnnalsProps, Capacity, LineageProps } from './props.js';
export { type DataApiConnectionProps, TransferConnection } from './transfer-connection.js';
