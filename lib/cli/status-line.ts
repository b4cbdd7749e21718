import { printable, type Terminal } from './terminal.js';

const CLEAR_LINE = '\r\u001b[2K';
const REDRAW_MS = 200;
/** Short enough not to wrap, which would leave a line behind at each redraw. */
const WIDTH = 70;

export interface StatusLine {
  /** Shows what `describe` gives, kept fresh, until it is cleared. */
  show(describe: () => string): void;
  /** Call it before printing anything else. */
  clear(): void;
}

/** A last line that is drawn over. In a pipe it shows nothing. */
export function statusLine(terminal: Terminal): StatusLine {
  let timer: NodeJS.Timeout | undefined;
  const clear = (): void => {
    if (timer) terminal.err(CLEAR_LINE);
    clearInterval(timer);
    timer = undefined;
  };
  return {
    clear,
    show(describe) {
      if (!terminal.interactive) return;
      clear();
      const draw = (): void => terminal.err(CLEAR_LINE + printable(describe()).slice(0, WIDTH));
      timer = setInterval(draw, REDRAW_MS).unref();
      draw();
    },
  };
}
