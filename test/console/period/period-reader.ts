import readXlsx from 'read-excel-file/node';
import { answersOf } from '../reader.js';

const ENTITIES = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#39;': "'", '&amp;': '&' };

const unescaped = (text: string) => text.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity]);
const textOf = (markup: string) =>
  unescaped(markup.replace(/<\/?(b|bdi|data|q|time|code)\b[^>]*>/g, '').replace(/<[^>]*>/g, ' '))
    .replace(/\s+/g, ' ')
    .trim();
const all = (markup: string, pattern: RegExp) => [...markup.matchAll(pattern)].map(([, found]) => found);

/** Opens pages and downloads as the server would. By default for ana, who may sign. */
export async function periodReader(...args: Parameters<typeof answersOf>) {
  const get = await answersOf(...args);

  const open = async (url: string) => {
    const page = await get(url);
    if (!('html' in page)) throw new Error(`${url} is a download`);
    const main = page.html.replace(/^[\s\S]*<main[^>]*>|<\/main>[\s\S]*$/g, '');
    const links = [...main.matchAll(/<a [^>]*href="([^"]*)"[^>]*>(.*?)<\/a>/gs)];
    return {
      status: page.status,
      html: main,
      text: textOf(main),
      buttons: all(main, /<button name="action"[^>]*>(.*?)</g),
      subjects: all(main, /name="subject" value="([^"]*)"/g).map((value) => JSON.parse(unescaped(value))),
      linkTo: (label: string) => unescaped(links.find(([, , text]) => textOf(text) === label)?.[1] ?? ''),
      /** The body rows of a table, with a bar between cells, and without the link to the explanation. */
      rows(name: string) {
        const [body = ''] = all(main, new RegExp(`aria-label="${name}"><table.*?<tbody>(.*?)</tbody>`, 'gs'));
        return all(body, /<tr>(.*?)<\/tr>/gs).map((row) =>
          all(row, /<t[hd][^>]*>(.*?)<\/t[hd]>/gs)
            .map(textOf)
            .join('|')
            .replace(/\|Why$/, ''),
        );
      },
    };
  };
  const download = async (url: string) => {
    const file = await get(url);
    if (!('bytes' in file)) throw new Error(`${url} is a page: ${textOf(file.html.split('<main')[1])}`);
    return { ...file, text: Buffer.from(file.bytes).toString() };
  };
  /** Each sheet's rows, by its name. */
  const workbook = async (url: string) => {
    const sheets = await readXlsx(Buffer.from((await download(url)).bytes));
    return Object.fromEntries(sheets.map(({ sheet, data }) => [sheet, data]));
  };
  return { open, download, workbook };
}
