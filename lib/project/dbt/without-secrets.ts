/** dbt puts the values of secrets into its compiled SQL. That may be stored only with markers in their place. */
import { wholeTokensOf } from '../../database/relation-uses.js';
import { own } from '../data.js';
import type { Project } from '../manifest.js';
import { MARKER, secretNamesIn } from '../secrets/markers.js';
import { secretsOf } from '../secrets/secrets.js';
import { withSecretsMarked } from '../secrets/vars.js';
import type { DbtBuild } from './artifacts.js';

/** A call of `env_var` or `var`: its name if that is spelt out, and the start of a filter or method on its result. */
const READ = /\b(env_var|var)\s*\(\s*(?:['"]([\w.-]+)['"]\s*(?=[,)])(?=[^()]*\)(\s*[|.[])|))?/g;

/** `authored` has the templates that gave `code`. `why` ends the sentence "The SQL is not kept, since". */
export function withoutSecrets(
  code: string,
  authored: string,
  build: DbtBuild,
  project: Project,
): { readonly code: string } | { readonly why: string } {
  const secrets = secretsOf(project);
  const reads = [...authored.matchAll(READ)].map(([, called, name, change]) => ({
    isVar: called === 'var',
    name,
    isChanged: change !== undefined,
  }));
  if (reads.some(({ isVar, name }) => !isVar && name === undefined)) {
    return { why: "it computes the name of a variable, which may be a secret. Spell it out, as in env_var('NAME')." };
  }

  const given = build.vars && withSecretsMarked(build.vars, secrets);
  const projectVars = own(project.manifest.vars, project.manifest.project);
  const secretsOfVar = (name: string | undefined): string[] => {
    if (given) return secretNamesIn(JSON.stringify(name === undefined ? given : (own(given, name) ?? null)));
    // Without dbt's results, any var may have come from its command line.
    const readsVariable = JSON.stringify(own(projectVars, name ?? '') ?? null).includes('env_var');
    const found = secrets.inEnvironment().filter(([, value]) => hasString(code, value) && !authored.includes(value));
    if (found.length > 0) return found.map(([variable]) => variable);
    return name !== undefined && !readsVariable && secrets.isSecret(name) ? [name] : [];
  };
  const used = reads.flatMap(({ isVar, name, isChanged }) =>
    (isVar ? secretsOfVar(name) : [name ?? ''].filter((one) => secrets.isSecret(one))).map((secret) => ({
      secret,
      isChanged,
    })),
  );
  for (const { secret } of used) secrets.add(secret);

  // A value that is not found as it is, or is also found in another spelling, would be stored.
  const marked = secrets.withMarkers(code);
  const isRespelt = secrets.masks().some(([value]) => marked.replace(MARKER, '').includes(value));
  const lost = used.find(({ secret, isChanged }) => isChanged || isRespelt || !secretNamesIn(marked).includes(secret));
  if (!lost) return { code: marked };
  return {
    why: `the secret ${lost.secret} could not be taken out of it. Give annals the value that dbt had, and put it into the SQL as it is.`,
  };
}

function hasString(code: string, value: string): boolean {
  return wholeTokensOf(code).some(({ text }) => text.endsWith("'") && text.includes(value));
}
