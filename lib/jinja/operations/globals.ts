import { TemplateFault } from '../fault.js';
import { boundedInt, charge, checkItemCount } from '../limits.js';
import { bindArguments } from '../values/arguments.js';
import { repr } from '../values/printing.js';
import { asInt } from '../values/protocols.js';
import { Range } from '../values/sequences.js';
import { Dict, type HostFunction, HostObject, type Kwargs, type Value } from '../values/values.js';
import { updateDict } from './collection-methods.js';

export class Namespace extends HostObject {
  readonly typeName = 'Namespace';

  constructor(readonly attributes: Dict) {
    super();
  }

  override attribute(name: string): Value | undefined {
    return this.attributes.get(name);
  }

  override repr(): string {
    return `<Namespace ${repr(this.attributes)}>`;
  }
}

class Cycler extends HostObject {
  readonly typeName = 'Cycler';
  readonly #items: readonly Value[];
  #at = 0;

  constructor(items: readonly Value[]) {
    super();
    if (items.length === 0) throw new TemplateFault('cycler() needs at least one item');
    this.#items = items;
  }

  override attribute(name: string): Value | undefined {
    if (name === 'current') return this.#items[this.#at % this.#items.length];
    if (name === 'next') return () => this.#items[this.#at++ % this.#items.length] ?? null;
    if (name !== 'reset') return undefined;
    return () => {
      this.#at = 0;
      return null;
    };
  }
}

function range(args: readonly Value[], kwargs: Kwargs): Range {
  const [first = null, second, third = 1n] = bindArguments('range', ['stop', 'end?', 'step?'], args, kwargs);
  const [start, stop] = second === undefined ? [0n, asInt(first)] : [asInt(first), asInt(second)];
  const step = asInt(third);
  if (step === 0n) throw new TemplateFault('the step of a range cannot be zero');
  const count = Math.max(0, Number((stop - start + step - (step > 0n ? 1n : -1n)) / step));
  checkItemCount(count);
  charge(count);
  const items: bigint[] = [];
  for (let item = start; items.length < count; item += step) items.push(boundedInt(item));
  return new Range(step === 1n ? [start, stop] : [start, stop, step], items);
}

function joiner(args: readonly Value[], kwargs: Kwargs): HostFunction {
  const [separator = ', '] = bindArguments('joiner', ['sep?'], args, kwargs);
  let calls = 0;
  return () => (calls++ === 0 ? '' : separator);
}

export const GLOBALS: ReadonlyMap<string, HostFunction> = new Map<string, HostFunction>([
  ['range', range],
  ['joiner', joiner],
  ['cycler', (args) => new Cycler(args)],
  ['dict', (args, kwargs) => updateDict(new Dict(), args, kwargs)],
  ['namespace', (args, kwargs) => new Namespace(updateDict(new Dict(), args, kwargs))],
]);
