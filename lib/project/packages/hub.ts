import semver from 'semver';
import { z } from 'zod';
import { formatLocation } from '../../errors.js';
import type { Env } from '../../files/text/secrets.js';
import { type Declaration, invalidPackages } from './declarations.js';
import { download, fetchFailure } from './download.js';

const DEFAULT_HUB = 'https://hub.getdbt.com/';
const MAX_REDIRECTS = 5;
const LOOSE = { loose: true };

const listingSchema = z.object({
  redirectnamespace: z.string().nullish(),
  redirectname: z.string().nullish(),
  versions: z
    .record(z.string(), z.object({ packages: z.unknown().optional(), downloads: z.object({ tarball: z.string() }) }))
    .default({}),
});

/** What the hub has of one package, under its present name. */
export interface Listing {
  readonly name: string;
  readonly versions: z.output<typeof listingSchema>['versions'];
}

export async function readListing(declaration: Declaration, env: Env): Promise<Listing> {
  const hub = (env.DBT_PACKAGE_HUB_URL || DEFAULT_HUB).replace(/\/+$/, '');
  let name = declaration.source;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const body = await download(`${hub}/api/v1/${name.split('/').map(encodeURIComponent).join('/')}.json`, declaration);
    if (!body) throw invalidPackages(`The package hub has no ${name}. Check its spelling.`, declaration.location);
    const { redirectnamespace, redirectname, versions } = parseListing(body, declaration);
    const [namespace, ownName] = name.split('/');
    const moved = `${redirectnamespace ?? namespace}/${redirectname ?? ownName}`;
    if (moved === name || Object.keys(versions).length > 0) return { name: moved, versions };
    name = moved;
  }
  throw fetchFailure(declaration, 'the hub redirects it in a circle');
}

function parseListing(body: Buffer, declaration: Declaration): z.output<typeof listingSchema> {
  try {
    return listingSchema.parse(JSON.parse(body.toString()));
  } catch {
    throw fetchFailure(declaration, "the hub's answer is not a list of versions. Check DBT_PACKAGE_HUB_URL");
  }
}

/** The highest version that every declaration allows. A prerelease counts only when one of them asks for it. */
export function chooseVersion(listing: Listing, declarations: readonly [Declaration, ...Declaration[]]): string {
  const bounds = declarations.flatMap(boundsOf);
  const prerelease =
    declarations.some((each) => each.prerelease) || bounds.some((bound) => bound.semver.prerelease.length > 0);
  const available = Object.keys(listing.versions)
    .filter((version) => semver.valid(version, LOOSE) && (prerelease || !semver.prerelease(version, LOOSE)))
    .sort((a, b) => semver.rcompare(a, b, LOOSE));
  const chosen = available.find((version) => bounds.every((bound) => bound.test(version)));
  if (chosen) return chosen;
  const asked = declarations.map(({ versions, location }) => `${versions.join(', ')} (${formatLocation(location)})`);
  throw invalidPackages(
    `No version of ${listing.name} is ${asked.join(' and ')}. The newest are: ${available.slice(0, 5).join(', ') || 'prereleases only'}.`,
    declarations[0].location,
  );
}

function boundsOf({ versions, location }: Declaration): semver.Comparator[] {
  return versions
    .flatMap((version) => version.split(','))
    .map((bound) => {
      const version = bound.replace(/^\s*(?:[<>]=?|=)?\s*/, '');
      if (semver.valid(version, LOOSE)) return new semver.Comparator(bound, LOOSE);
      throw invalidPackages(`"${bound}" is not a version. Write three numbers, such as 1.2.0 or ">=1.2.0".`, location);
    });
}
