/**
 * Lets one stream at a time wait for its first page. Slices that started together would otherwise stay in step: all
 * waiting for the database's sort, and then all wanting the one thread that encodes.
 */
export function staggerStarts(): <Page>(pages: AsyncIterable<Page>) => AsyncGenerator<Page> {
  let latest = Promise.resolve();
  return async function* (pages) {
    const before = latest;
    let letNextStart = (): void => {};
    latest = new Promise((resolve) => {
      letNextStart = resolve;
    });
    try {
      await before;
      for await (const page of pages) {
        letNextStart();
        yield page;
      }
    } finally {
      letNextStart();
    }
  };
}
