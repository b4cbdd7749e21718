import { definitionOf } from '../context/macro-library.js';
import { listOf, mapOf } from '../data.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';
import type { YamlValue } from './yaml-value.js';

/** The descriptions of macros serve only dbt's docs, but dbt warns of those that do not fit. */
export function warnOfMacroProperties(loader: Loader, of: Package, section: YamlValue): void {
  for (const { data, location } of Array.isArray(section.data) ? section.items() : []) {
    const { name, arguments: described } = mapOf(data);
    const macro = loader.project.macros.find((one) => one.package === of.name && one.name === name);
    if (!macro) loader.warnQuietly('MacroNotFoundForPatch', `There is no macro named ${name}.`, location);
    if (!macro || !loader.flags.validate_macro_args || listOf(described).length === 0) continue;
    const written = listOf(described).map((argument) => mapOf(argument).name);
    const actual = definitionOf(macro).parameters.map((parameter) => parameter.name);
    if (written.join() === actual.join()) continue;
    const text = `The macro ${name} takes (${actual.join(', ')}), and is described with (${written.join(', ')}).`;
    loader.warnQuietly('InvalidMacroAnnotation', text, location);
  }
}
