/**
 * Keeps erased people out of a history that did not have them at their erasure. A plan ends with a search of the rows
 * that it wrote. If that finds someone, the plan is taken back and made again with the rules that were found, and its
 * batch records those for all later runs.
 */
import { quoteIdent, type Relation } from '../database/sql.js';
import { isTrackingNode, trackedInputOf } from '../history/tracked.js';
import type { Description } from '../ledger/describe.js';
import type { ErasedKeys } from '../ledger/erased-keys.js';
import {
  dropUnwrittenRecords,
  expectNobodyErased,
  type LaterErasures,
  type LeftOut,
  type Lineage,
  laterErasuresSchema,
  matchedName,
  recordLater,
} from '../ledger/later-erasures.js';
import { named, type Step, warn } from '../ledger/steps.js';
import { tokenRuleSchema } from '../ledger/tokens.js';
import { edgesOf, reach } from '../project/edges.js';
import type { Manifest } from '../project/manifest.js';
import type { NodeContext } from './context.js';

const NOTHING: LaterErasures = { rules: [], leftOut: [], salt: '' };

export class LaterErasureCheck {
  readonly #context: NodeContext;
  #found = NOTHING;
  /** Of the plan that found them. Rules name columns by their ids, so they hold only for that table. */
  #planned: { readonly tableId: string; readonly fingerprint: string } | undefined;

  constructor(context: NodeContext) {
    this.#context = context;
  }

  /** For `onAgain`. False if the plan was taken back for another reason. */
  useFound(found: unknown): boolean {
    const later = laterErasuresSchema.safeParse(found).data?.laterErasures;
    if (!later) return false;
    const { rules, leftOut } = this.#found;
    this.#found = { rules: [...rules, ...later.rules], leftOut: [...leftOut, ...later.leftOut], salt: later.salt };
    return true;
  }

  /** The description as it would be if the history had those rules already. */
  describe(description: Description): Description {
    if (this.#planned?.fingerprint !== fingerprintOf(description)) this.#found = NOTHING;
    if (!this.#planned || this.#found === NOTHING) return description;
    const { tableId } = this.#planned;
    const { target, erasures } = description;
    const { rules, leftOut } = this.#found;
    const asErased = ({ columns }: LeftOut): ErasedKeys => ({
      tableId,
      batches: [firstBatch(description)],
      isInherited: false,
      everywhere: true,
      timezone: this.#context.project.manifest.timezone,
      matched: matchedName(columns),
      key: columns.map(({ name }) => quoteIdent(name)),
      columns: columns.map((column) => ({ ...column, queryType: column.type, zonedIn: null })),
    });
    const tokenRules = [...target.tokenRules, ...rules.map((rule) => tokenRuleSchema.parse(rule))];
    return {
      ...description,
      target: { ...target, tokenRules, plannedId: tableId },
      erasures: [...erasures, ...leftOut.map(asErased)],
    };
  }

  /** `steps` read the nodes `inputs`, and may write batches of the described table. */
  around(steps: readonly Step[], description: Description, inputs: readonly string[]): readonly Step[] {
    const batch = steps.findLast((step) => step.do === 'batch');
    if (!batch || description.erasedSnapshots.length === 0) return steps;
    const { table } = batch;
    const { scope, project } = this.#context;
    const found = this.#found;
    this.#planned = { tableId: table.id, fingerprint: fingerprintOf(description) };

    const lineage = lineageOf(project.manifest, inputs, description.erasedSnapshots);
    const ties = found.leftOut.map(({ columns }) => columns.map(({ name }) => name).join(', '));
    const leftOut = `Rows of erased people are left out of ${table.name}. They are known by: ${ties.join('; ')}.`;
    const untied = batch.shape.columns.filter(({ id }) =>
      found.rules.some(({ column, reach }) => column === id && reach === 'any'),
    );
    const replaced =
      `Values of erased people are replaced in ${table.name}, in rows that are not tied to their keys. ` +
      `They stand in: ${untied.map(({ name }) => name).join(', ')}.`;
    return [
      ...named(
        'record the erasures that now reach this history',
        recordLater(scope.id, table.id, found, project.manifest.timezone),
        ties.length > 0 ? warn('erased_keys_left_out', leftOut) : [],
        untied.length > 0 ? warn('erased_values_replaced', replaced) : [],
      ),
      ...(found === NOTHING ? steps : withBatch(steps)),
      ...named(
        'look for erased people in the new rows',
        found === NOTHING ? [] : dropUnwrittenRecords(table.id),
        expectNobodyErased(table.id, firstBatch(description), lineage, found.rules),
      ),
    ];
  }
}

function lineageOf(manifest: Manifest, inputs: readonly string[], erasedSnapshots: readonly string[]): Lineage {
  const { parents } = edgesOf(manifest);
  const sourcesAmong = (ids: ReadonlySet<string>): Relation[] =>
    [...ids].flatMap((id) => (manifest.nodes[id]?.kind === 'source' ? manifest.nodes[id].relation : []));
  const read = reach(inputs, parents);
  const erased = erasedSnapshots.map((node) => {
    const origins = reach([isTrackingNode(node) ? trackedInputOf(node) : node], parents);
    return [node, { isRelated: [...origins].some((one) => read.has(one)), sources: sourcesAmong(origins) }] as const;
  });
  return { sources: sourcesAmong(read), erased: Object.fromEntries(erased) };
}

/** The records need a batch, also if no row is left to write. */
function withBatch(steps: readonly Step[]): Step[] {
  const own = steps.find((step) => step.do === 'batch' && step.kind !== 'adopted');
  return steps.map((step) => (step === own ? { ...step, evenIfEmpty: true } : step));
}

function firstBatch({ target }: Description): number {
  return ((target.history ?? target.moved)?.last.number ?? 0) + 1;
}

function fingerprintOf({ fingerprint, query }: Description): string {
  return JSON.stringify([fingerprint, query]);
}
