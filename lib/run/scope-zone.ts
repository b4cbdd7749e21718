/** A project without `timezone` keeps the zone of its scope's last run. The first run takes the database's. */

import type { Database } from '../database/database.js';
import { fixedZoneName, isTimeZone, sessionZone } from '../database/database-zone.js';
import { UsageError } from '../errors.js';
import type { ScopeName } from '../ledger/scopes.js';
import { canReadRuns, zoneOfScope } from '../ledger/zones.js';
import type { Project } from '../project/manifest.js';

/** It writes nothing, and needs no ledger. PostgreSQL knows the zone, but it may have no IANA name. */
export async function inheritedZone(database: Database, name: ScopeName | undefined): Promise<string> {
  const kept = name && (await canReadRuns(database)) ? await zoneOfScope(database, name) : undefined;
  if (kept) return kept;
  const zone = await sessionZone(database);
  return isTimeZone(zone) ? zone : ((await fixedZoneName(database, zone)) ?? zone);
}

/** The project, with the zone in which it runs on this database. */
export async function withScopeZone(project: Project, database: Database): Promise<Project> {
  const { manifest } = project;
  if (!manifest.inheritsTimezone) return project;
  const timezone = await inheritedZone(database, { project: manifest.project, targetSchema: manifest.target.schema });
  if (!isTimeZone(timezone)) {
    throw new UsageError(
      'unknown_timezone',
      `The database's time zone, ${timezone}, has no IANA name. Set timezone in annals.yml to the zone that it stands ` +
        'for, such as Europe/Paris.',
    );
  }
  return timezone === manifest.timezone ? project : { ...project, manifest: { ...manifest, timezone } };
}
