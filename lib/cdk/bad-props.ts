import type { Construct } from 'constructs';
import { UsageError } from '../errors.js';

/** An error of synth, which names the construct that was given the props. */
export function badProps(scope: Construct, fault: string): UsageError {
  return new UsageError('bad_props', `${scope.node.path}: ${fault}`);
}
