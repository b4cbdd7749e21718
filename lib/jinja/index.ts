/**
 * The Jinja template language, as Python's Jinja2 3.1 has it with the `do` and `loopcontrols` extensions. It knows
 * nothing of dbt. `syntax/` parses a template and `render/` runs it, with `operations/` and `filters/` working on
 * `values/`. Other folders import only this file.
 */

export { TemplateFault } from './fault.js';
export type { Interceptor, Operation } from './render/interception.js';
export { bindMacro, callMacro, type Rendered, render, returnFromMacro } from './render/render.js';
export type { Environment } from './render/scope.js';
export { type Block, splitBlocks } from './syntax/blocks.js';
export { parse } from './syntax/parser.js';
export type { BlockTags, MacroDefinition, Template } from './syntax/syntax.js';
export { bindArguments } from './values/arguments.js';
export { compare, equals } from './values/comparison.js';
export { fromPlain, toJson, toPlain } from './values/plain.js';
export { repr, str } from './values/printing.js';
export { iterate, truthy, typeName } from './values/protocols.js';
export {
  type ArithmeticOperator,
  type Call,
  Dict,
  type HostFunction,
  HostObject,
  type Kwargs,
  Tuple,
  Undefined,
  undefinedFault,
  type Value,
  ValueSet,
} from './values/values.js';
