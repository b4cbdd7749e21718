import type { Plan } from '../ledger/apply.js';
import type { Target, TransferNode } from '../project/manifest.js';

/**
 * How a transfer ends that must not run under this target. `isNamed`: the caller asked for it by its id. `isCopy`: the
 * database was declared a copy, and the project's connections may well lead to the original's stores.
 */
export function outcomeForTarget(
  { name, path, to, targets }: TransferNode,
  target: Target,
  { isNamed, isCopy }: { readonly isNamed: boolean; readonly isCopy: boolean },
): Plan['outcome'] {
  const leaveOut = (message: string, fix = ''): Plan['outcome'] =>
    isNamed
      ? { status: 'error', error: { code: 'other_target', message: message + fix } }
      : { status: 'skipped', warnings: [{ code: 'other_target', message }] };
  if (targets === undefined) {
    if (to.kind === 'project') return undefined;
    if (isCopy) {
      return leaveOut(
        `This database is a copy, so ${name} sends nothing to ${to.label}. If that is the copy's own, give the ` +
          `transfer "targets: [${target.name}]".`,
      );
    }
    if (!target.isOneOfSeveral && !target.isDisposable) return undefined;
    const message =
      `${path}: The transfer ${name} writes outside the project's database, and the project has several targets. ` +
      'Name those that may send their rows there, as in "targets: [prod]".';
    return { status: 'error', error: { code: 'targets_needed', message } };
  }
  if (targets.includes(target.name)) return undefined;
  const message = `The transfer ${name} runs only for ${targets.join(', ')}, and the target is ${target.name}.`;
  return leaveOut(message, ' Choose one with --target.');
}
