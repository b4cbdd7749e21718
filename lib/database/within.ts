/** What `work` gives, or what `late` gives or throws once the time is up. The work itself goes on. */
export function within<T, Late>(milliseconds: number, work: Promise<T>, late: () => Late): Promise<T | Late> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise((resolve) => {
    timer = setTimeout(resolve, milliseconds);
  });
  return Promise.race([work, timeUp.then(late)]).finally(() => clearTimeout(timer));
}
