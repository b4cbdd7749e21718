import { counted } from '../files/text/counted.js';
import type { Plan } from '../ledger/apply.js';
import { hasFailed, isOfNode } from '../ledger/entries.js';
import type { RunControls } from '../run/request.js';
import { type NodeResult, nodeResult, type RunResult } from '../run/result.js';
import type { Output } from './command.js';
import { formatDryRunSql } from './dry-run-sql.js';
import type { Invocation } from './invocation.js';
import { type Paint, printable } from './terminal.js';

const MARKS = {
  success: ['green', 'ok'],
  pass: ['green', 'pass'],
  warn: ['yellow', 'warn'],
  skipped: ['dim', 'skip'],
  fail: ['red', 'FAIL'],
  error: ['red', 'ERROR'],
} as const;

/** In a run of more nodes, a failure may have left the screen by the end. */
const NODES_ON_A_SCREEN = 20;

/** Shows the nodes that are running, prints each as it ends, or in a dry run its SQL, and lets Ctrl-C cancel. */
export async function showProgress(invocation: Invocation, dryRun = false): Promise<RunControls> {
  const running = new Map<string, { plan: Plan; since: number }>();
  const describe = ({ plan, since }: { plan: Plan; since: number }): string =>
    `${plan.name} ${Math.floor((performance.now() - since) / 1000)} s`;
  const showRunning = (): void =>
    invocation.status.show(() => `…      ${[...running.values()].map(describe).join(', ')}`);
  return {
    cancel: await invocation.cancellation(),
    log: (message) => invocation.say(printable(message)),
    onPlan: (plan) => {
      // A cut shows no entry. It has ended when the next plan comes.
      running.delete('cut');
      running.set(plan.kind === 'cut' ? 'cut' : plan.node, { plan, since: performance.now() - plan.elapsedMs });
      showRunning();
    },
    onEntry: (entry) => {
      const plan = running.get(entry.node)?.plan;
      running.delete(entry.node);
      if (plan && dryRun) invocation.say(invocation.paint('dim', printable(formatDryRunSql(plan))));
      if (!dryRun || !isOfNode(entry)) invocation.say(formatNode(nodeResult(entry), invocation.paint));
      showRunning();
    },
  };
}

export function formatNode(node: NodeResult, paint: Paint): string {
  const [style, mark] = MARKS[node.status];
  const counts = [
    node.opened > 0 && `${node.opened} opened`,
    node.closed > 0 && `${node.closed} closed`,
    `${node.ms} ms`,
  ];
  const facts = node.status === 'skipped' ? '' : `  ${paint('dim', counts.filter(Boolean).join(', '))}`;
  const indented = (text: string): string => printable(text).replace(/^/gm, ' '.repeat(7));
  return [
    `${paint(style, mark.padEnd(6))} ${node.kind.padEnd(9)} ${printable(node.name)}${facts}`,
    ...node.warnings.map((warning) => paint('yellow', indented(`warning: ${warning}`))),
    ...(node.ownMoment ? [paint('dim', indented(`note: ${node.ownMoment}`))] : []),
    ...(node.immaterial
      ? [paint('dim', indented(`note: ${counted(node.immaterial, 'approved period')} restated below materiality`))]
      : []),
    ...(node.error ? [indented(node.error.message)] : []),
  ].join('\n');
}

export interface RunOutput extends Output {
  readonly json: RunResult;
}

/** The end of a run whose progress has been shown. A dry run's counts stand here, together and after all its SQL. */
export function runOutput(invocation: Invocation, result: RunResult, dryRun = false): RunOutput {
  invocation.status.clear();
  const show = (title: string, nodes: readonly NodeResult[]): void => {
    if (nodes.length > 0)
      invocation.say([`\n${title}`, ...nodes.map((node) => formatNode(node, invocation.paint))].join('\n'));
  };
  if (dryRun) show('The run would give:', result.nodes);
  if (result.nodes.length > NODES_ON_A_SCREEN) show('These failed:', result.nodes.filter(hasFailed));
  for (const warning of result.warnings) invocation.warn(warning);
  const failedTest = result.nodes.find(({ kind, status }) => kind === 'test' && status === 'fail');
  if (failedTest) {
    const note = `note: To see a test's failing rows: annals show --select ${failedTest.name}`;
    invocation.say(invocation.paint('dim', printable(note)));
  }
  const tally = new Map<string, number>();
  for (const { status } of result.nodes) tally.set(status, (tally.get(status) ?? 0) + 1);
  const counts = [...tally].map(([status, count]) => `${count} ${status}`).join(', ') || 'nothing to do';
  const title = dryRun ? 'Dry run, nothing written' : `Run ${result.run.slice(0, 8)}`;
  const failed = result.status !== 'success';
  return { json: result, text: `\n${invocation.paint(failed ? 'red' : 'bold', `${title}: ${counts}.`)}`, failed };
}
