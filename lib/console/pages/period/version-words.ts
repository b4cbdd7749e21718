/** How the pages name versions, and the control that chooses one. */
import type { Version } from '../../../ledger/report-versions.js';
import { timeText } from '../../frame/format.js';
import { field, select } from '../../frame/forms.js';
import type { Html } from '../../frame/html.js';
import type { OpenPeriod } from './open-period.js';

const CAUSES = { data: 'Data changed', logic: 'Logic changed', both: 'Data and logic changed' };

export function whyRecorded({ cause, logic, rows, version }: Version): string {
  if (logic === null) return 'Imported';
  if (rows === 0) return 'Emptied';
  return cause ? CAUSES[cause] : version === 1 ? 'First version' : 'No change';
}

export function versionField(label: string, name: string, open: OpenPeriod, chosen: Version): Html {
  const options = open.versions.toReversed().map((one) => {
    const when = timeText(one.recordedAt, open.session.project.manifest.timezone);
    const mark = one.approved ? ' (approved)' : one === open.latest ? ' (latest)' : '';
    return [one.version, `Version ${one.version}${mark}, ${when}`] as const;
  });
  return field(label, select(name, options, chosen.version));
}
