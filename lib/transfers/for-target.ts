import type { Plan } from '../ledger/apply.js';
import type { Target, TransferNode } from '../project/manifest.js';

/** How a transfer ends that must not run under this target. `isNamed`: the caller asked for it by its id. */
export function outcomeForTarget(
  { name, path, to, targets }: TransferNode,
  target: Target,
  isNamed: boolean,
): Plan['outcome'] {
  if (targets === undefined) {
    if (to.kind === 'project' || !(target.isOneOfSeveral || target.isDisposable)) return undefined;
    const message =
      `${path}: The transfer ${name} writes outside the project's database, and the project has several targets. ` +
      'Name those that may send their rows there, as in "targets: [prod]".';
    return { status: 'error', error: { code: 'targets_needed', message } };
  }
  if (targets.includes(target.name)) return undefined;
  const message = `The transfer ${name} runs only for ${targets.join(', ')}, and the target is ${target.name}.`;
  return isNamed
    ? { status: 'error', error: { code: 'other_target', message: `${message} Choose one with --target.` } }
    : { status: 'skipped', warnings: [{ code: 'other_target', message }] };
}
