import { qualified, type Relation, sql } from '../database/sql.js';
import { run, type Step, warnIf } from './steps.js';

/** Takes the views on a relation away for these steps, and makes them again with their grants and options. */
export function withViewsAside(relation: Relation, steps: readonly Step[]): Step[] {
  return [
    run(sql`select annals.set_views_aside(${qualified(relation).text})`),
    ...steps,
    warnIf('views_dropped', sql`select annals.put_views_back()`),
  ];
}
