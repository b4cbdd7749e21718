import { AnnalsError } from '../../errors.js';
import { isLocalTimestamp } from '../../ledger/repeated-hour.js';
import type { Manifest } from '../../project/manifest.js';
import { asError, treatmentOf } from '../../project/warnings.js';
import type { Definition } from '../definition.js';

/** dbt warns of an `updated_at` that is no `timestamp`. annals handles the others, and objects only if that warning is an error. */
export function raiseTimeTypeWarning(manifest: Manifest, { node, timeType }: Definition): void {
  const name = 'SnapshotTimestampWarning';
  if (isLocalTimestamp(timeType) || treatmentOf(manifest, name) !== 'error') return;
  const message = `updated_at has the type ${timeType}, and not timestamp. List this warning under warn in warn_error_options.`;
  throw new AnnalsError('warning_as_error', asError({ name, message }), { location: { file: node.path } });
}
