export { Annals } from './annals.js';
export type { AnnalsProps, Capacity } from './props.js';
