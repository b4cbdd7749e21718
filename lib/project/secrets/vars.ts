import { type Data, type DataMap, isDataMap, isList } from '../data.js';
import { hasMarker, secretNamesIn } from './markers.js';
import type { Secrets } from './secrets.js';

/**
 * The vars of a command line, with a marker for each text that is a secret: by its key, by its value, or because a secret
 * variable has that value. A nested one is named by its path, as `crm_password` for `{crm: {password: …}}`.
 * What annals.yml says of a var holds for all the texts in it.
 */
export function withSecretsMarked(vars: DataMap, secrets: Secrets): DataMap {
  const variables = secrets.inEnvironment();
  const markedAt = (path: string, data: Data, ofParent?: boolean): Data => {
    const name = path.replace(/[^\w.-]/g, '_');
    const declared = secrets.declaredSecret(name) ?? ofParent;
    if (isList(data)) return data.map((item, index) => markedAt(`${path}_${index}`, item, declared));
    if (isDataMap(data)) return markedMap(`${path}_`, data, declared);
    if (typeof data !== 'string') return data;
    // A deployment's vars have their markers already, and a template names its secrets with env_var.
    for (const marked of secretNamesIn(data)) secrets.add(marked);
    if (declared === false || hasMarker(data) || /\{\{.*\}\}/s.test(data)) return data;
    const [variable] = variables.find(([, value]) => value === data) ?? [];
    if (variable !== undefined) return secrets.read(variable) ?? data;
    return declared || secrets.isSecret(name, data) ? secrets.keepVar(name, data) : data;
  };
  const markedMap = (prefix: string, map: DataMap, ofParent?: boolean): DataMap =>
    Object.fromEntries(Object.entries(map).map(([key, item]) => [key, markedAt(prefix + key, item, ofParent)]));
  return markedMap('', vars);
}
