import { AnnalsError, formatLocation, type Location, UsageError } from '../../errors.js';
import { TemplateFault } from '../fault.js';
import { type Budget, limitFault, MAX_CALL_DEPTH, withBudget } from '../limits.js';
import { wrongType } from '../values/protocols.js';
import { type Call, HostObject, type Kwargs, NO_KWARGS, type Value } from '../values/values.js';

/** Work that runs synchronously, and yields only when a host function really gives a promise. */
export type Task<T> = Generator<Promise<Value>, T, Value>;

const CALLS_SHOWN = 8;
/** After this many nested calls the work moves to an empty JavaScript stack. */
const CALLS_PER_STACK = 16;

/** Calls a function or callable object. */
export function callValue(callee: Value, args: readonly Value[], kwargs: Kwargs, call: Call): Value | Promise<Value> {
  if (typeof callee === 'function') return callee(args, kwargs, call);
  if (callee instanceof HostObject && callee.call) return callee.call(args, kwargs, call);
  throw wrongType('a macro or function to call', callee);
}

export class CallSite implements Call {
  readonly location: Location;

  constructor(readonly frame: Frame) {
    this.location = frame.location;
  }

  // Bound, so that a host function may take it out of its `call` parameter.
  readonly invoke = async (callee: Value, args: readonly Value[] = [], kwargs: Kwargs = NO_KWARGS): Promise<Value> =>
    withBudget(this.frame.budget, () => callValue(callee, args, kwargs, this));
}

/** A template or macro that is running. */
export class Frame {
  readonly budget: Budget;
  readonly #file: string;
  readonly #macro: string | undefined;
  readonly #site: CallSite | undefined;
  readonly #depth: number;
  /** Kept at the operation under way, so that a fault needs no place of its own. */
  line: number | undefined;

  constructor({ file, line }: Location, call?: Call, macro?: string) {
    this.#file = file;
    this.line = line;
    this.#macro = macro;
    this.#site = call instanceof CallSite ? call : undefined;
    this.budget = this.#site?.frame.budget ?? { steps: 0 };
    this.#depth = this.#site ? this.#site.frame.#depth + 1 : 0;
    if (this.#depth > MAX_CALL_DEPTH) {
      throw limitFault(`calls nest deeper than the limit of ${MAX_CALL_DEPTH}. Does a macro call itself without end?`);
    }
  }

  get location(): Location {
    return this.line === undefined ? { file: this.#file } : { file: this.#file, line: this.line };
  }

  run<T>(task: Task<T>): T | Promise<T> {
    const resume = (advance: () => IteratorResult<Promise<Value>, T>): T | Promise<T> => {
      let step: IteratorResult<Promise<Value>, T>;
      try {
        step = withBudget(this.budget, advance);
      } catch (error) {
        throw this.#located(error);
      }
      if (step.done) return step.value;
      return step.value.then(
        (value) => resume(() => task.next(value)),
        (error: unknown) => resume(() => task.throw(error)),
      );
    };
    const start = (): T | Promise<T> => resume(() => task.next());
    return (this.#depth + 1) % CALLS_PER_STACK === 0 ? Promise.resolve().then(start) : start();
  }

  #located(error: unknown): unknown {
    const { location } = this;
    if (error instanceof TemplateFault)
      return new UsageError(error.code, error.message + this.#callStack(), { location, cause: error.cause });
    if (error instanceof RangeError && /call stack size|Invalid (string|array) length/.test(error.message)) {
      return this.#located(limitFault('a value or expression is too large, nests too deeply, or contains itself'));
    }
    if (!(error instanceof AnnalsError) || error.location) return error;
    const type = [AnnalsError, UsageError].find((plain) => plain === error.constructor);
    return type ? new type(error.code, error.message + this.#callStack(), { location, cause: error }) : error;
  }

  #callStack(): string {
    const calls: string[] = [];
    for (let frame: Frame = this; frame.#site; frame = frame.#site.frame) {
      const { location } = frame.#site;
      const inside = frame.#macro ? `in macro '${frame.#macro}', ` : '';
      calls.push(`\n  ${inside}called from ${formatLocation(location)}`);
    }
    const hidden = calls.length - CALLS_SHOWN;
    if (hidden > 1) calls.splice(CALLS_SHOWN / 2, hidden, `\n  … ${hidden} more calls`);
    return calls.join('');
  }
}
