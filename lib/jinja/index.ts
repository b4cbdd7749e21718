/** The Jinja template language, as Python's Jinja2 3.1 has it with the `do` and `loopcontrols` extensions. */

export { bindArguments } from './arguments.js';
export { splitBlocks } from './blocks.js';
export { Dict, ValueSet } from './collections.js';
export { compare, equals } from './comparison.js';
export { parse } from './parser.js';
export { fromPlain, toJson, toPlain } from './plain.js';
export { repr, str } from './printing.js';
export { iterate, truthy, typeName } from './protocols.js';
export { bindMacro, callMacro, type Rendered, render, returnFromMacro } from './render.js';
export type { Environment } from './scope.js';
export type { BlockTags, MacroDefinition, Template } from './syntax.js';
export {
  type ArithmeticOperator,
  type Call,
  type HostFunction,
  HostObject,
  type Kwargs,
  TemplateFault,
  Tuple,
  Undefined,
  type Value,
} from './values.js';
