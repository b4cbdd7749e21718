import type { NodeResult, RunResult } from '../run/result.js';

/** Lambda returns at most 6 MB, and fails the invocation beyond that. */
const MOST_BYTES = 5_000_000;
const SHORT_MESSAGE = 200;
const FEW_NODES = 1000;

/** The result, or as much of it as fits: first messages are cut, then nodes are left out, those that failed last. */
export function fitResult(result: RunResult): RunResult {
  const fits = (candidate: RunResult): boolean => Buffer.byteLength(JSON.stringify(candidate)) <= MOST_BYTES;
  if (fits(result)) return result;
  const warnings = [
    ...result.warnings.slice(0, 100).map(cut),
    `The result was too large for Lambda and is cut short. See all of it with: annals runs ${result.run}`,
  ];
  const nodes = result.nodes.map(brief);
  if (fits({ ...result, warnings, nodes })) return { ...result, warnings, nodes };
  const rank = ({ status, error }: NodeResult): number => (error ? Number(status === 'skipped') : 2);
  return { ...result, warnings, nodes: nodes.toSorted((a, b) => rank(a) - rank(b)).slice(0, FEW_NODES) };
}

function brief({ warnings, error, ...node }: NodeResult): NodeResult {
  return {
    ...node,
    warnings: warnings.slice(0, 2).map(cut),
    error: error && { ...error, message: cut(error.message) },
  };
}

function cut(message: string): string {
  return message.length > SHORT_MESSAGE ? `${[...message].slice(0, SHORT_MESSAGE).join('')}…` : message;
}
