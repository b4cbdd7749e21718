/**
 * OpenLineage events for the nodes of a run. `datasets` and `facets` describe what a node read and wrote, `catalogue`
 * posts the events, and `settings` reads where to.
 */
import { type ContractReport, contractReportsOf } from '../../contracts/report.js';
import type { NodeContext } from '../../engine/context.js';
import { sha256 } from '../../files/text/hash.js';
import type { Entry } from '../../ledger/entries.js';
import { openCatalogue } from './catalogue.js';
import { datasetsOf } from './datasets.js';
import { errorFacets, type Facets, PRODUCER } from './facets.js';
import type { LineageSettings } from './settings.js';

/** Reports each node of a run to a catalogue. No call throws or delays a node. */
export interface Lineage {
  /** By the node's id, which is its job's name. */
  begun(node: string): void;
  ended(entry: Entry): void;
  /** Gives the run's warnings. */
  close(): Promise<string[]>;
}

type EventType = 'START' | 'COMPLETE' | 'FAIL' | 'ABORT';

const SCHEMA_URL = 'https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent';

export function openLineage(context: NodeContext, settings: LineageSettings): Lineage {
  const { run, project } = context;
  const catalogue = openCatalogue(settings);
  const started = new Set<string>();
  const reports: ContractReport[] = [];

  const eventOf = (eventType: EventType, node: string, facets: Facets): object => ({
    eventType,
    eventTime: new Date().toISOString(),
    producer: PRODUCER,
    schemaURL: SCHEMA_URL,
    run: { runId: runIdOf(run.id, node), facets },
    job: { namespace: settings.jobNamespace, name: node },
  });

  const begun = (node: string): void => {
    if (started.has(node)) return;
    started.add(node);
    const event = eventOf('START', node, {});
    catalogue.send(() => event);
  };

  return {
    begun,
    ended(entry) {
      if (entry.kind === 'operation') return;
      begun(entry.node);
      if (entry.kind !== 'transfer') reports.push(...contractReportsOf(entry));
      const type = endingOf(entry);
      const event = eventOf(type, entry.node, type === 'FAIL' ? errorFacets(entry, run.id) : {});
      const node = project.manifest.nodes[entry.node];
      const known = { context, namespace: settings.datasetNamespace, reports: [...reports] };
      catalogue.send(async () => ({ ...event, ...(await datasetsOf(known, node, entry)) }));
    },
    close: catalogue.close,
  };
}

/** A load that a failure upstream blocked has failed. One that was cancelled or overtaken was aborted. */
function endingOf({ status, error }: Entry): EventType {
  if (error?.code === 'cancelled' || (status === 'skipped' && !error)) return 'ABORT';
  return error && status !== 'warn' ? 'FAIL' : 'COMPLETE';
}

/** A UUID (version 8) that is the same in every process that works on the run. */
function runIdOf(run: string, node: string): string {
  return sha256(`${run} ${node}`).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}
