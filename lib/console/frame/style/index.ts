import { BASE } from './base.js';
import { CHARTS } from './charts.js';
import { CONTROLS } from './controls.js';
import { PARTS } from './parts.js';
import { PERIOD } from './period.js';
import { SNAPSHOTS } from './snapshots.js';
import { TABLES } from './tables.js';

/** Colour never carries a meaning alone: each use has a word or a shape beside it. */
export const STYLE: string = [BASE, PARTS, CONTROLS, TABLES, CHARTS, PERIOD, SNAPSHOTS].join('');
