/** Works on `lanes` items at once. After a failure it starts no more, and throws once those under way have ended. */
export async function mapInLanes<Item, Result>(
  items: readonly Item[],
  lanes: number,
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const waiting = items.entries();
  const results: Result[] = [];
  const failures: unknown[] = [];
  async function lane(): Promise<void> {
    for (const [index, item] of waiting) {
      if (failures.length === 0) results[index] = await work(item);
    }
  }
  await Promise.all(Array.from({ length: lanes }, () => lane().catch((error: unknown) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return results;
}

/**
 * Lets one stream at a time wait for its first page. Lanes that started together would otherwise stay in step: all
 * waiting for the database's sort, and then all wanting the one thread that encodes.
 */
export function staggering(): <Page>(pages: AsyncIterable<Page>) => AsyncGenerator<Page> {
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
