/** The Jinja template language, as Python's Jinja2 3.1 has it with the `do` and `loopcontrols` extensions. */

// bindArguments(functionName, ['required', 'optional?'], args, kwargs): (Value | undefined)[], by Python's rules.
export { bindArguments } from './arguments.js';
// splitBlocks(text, { file, line?, tags }): Block[], the top-level macros and declared blocks, without parsing them.
// Block is { tag, name, line, source (both tags included), body, bodyLine }.
export { splitBlocks } from './blocks.js';
// new Dict(entries?) and new ValueSet(members?) work like Map and Set, with Python's equality of keys.
export { Dict, ValueSet } from './collections.js';
// equals(a, b): boolean; compare(a, b): number.
export { compare, equals } from './comparison.js';
// parse(text, { file, line?, tags? }): Template, whose `macros` maps each top-level name to a MacroDefinition.
// tags: { snapshot: 'body', docs: 'raw', materialization: 'raw', test: 'macro', data_test: 'macro' }
export { parse } from './parser.js';
// fromPlain(data: unknown): Value; toPlain(value): Plain; toJson(value, { sortKeys?, indent? }): as json.dumps.
export { fromPlain, toJson, toPlain } from './plain.js';
// str(value), repr(value): string.
export { repr, str } from './printing.js';
// truthy(value): boolean; iterate(value): readonly Value[]; typeName(value): string.
export { iterate, truthy, typeName } from './protocols.js';
// Environment is { lookup(name): Value | undefined; filters?: ReadonlyMap<string, HostFunction>; chainable?: boolean }.
// render(template, environment, call?): Promise<Rendered>, which is { text, locate(offset): Location, value }.
// bindMacro(definition, environment): Value, a callable whose free names come from that environment.
// callMacro(callee: Value, args, kwargs, location): Promise<Value>; inside a host function use call.invoke.
// returnFromMacro is the HostFunction to offer as `return`.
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
