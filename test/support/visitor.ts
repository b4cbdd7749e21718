import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import type { TestProject } from './project.js';

export interface Subject {
  readonly report: string;
  readonly period: string[];
  readonly version: number;
  readonly digest: string;
}

/** A wrong redirect fails its test, and is not followed off this machine. */
export function fetchOnLoopback(request: Request) {
  expect(['127.0.0.1', 'localhost']).toContain(new URL(request.url).hostname);
  return fetch(request);
}

/** As much of a browser as sign-in needs: it keeps each host's cookies, and follows redirects. */
export function visitor(origin: string, send: (request: Request) => Promise<Response> = fetchOnLoopback) {
  const jars = new Map<string, Map<string, string>>();
  const jarOf = (url: string) => {
    const { hostname } = new URL(url);
    jars.set(hostname, jars.get(hostname) ?? new Map());
    return jars.get(hostname) as Map<string, string>;
  };

  /** One request, whose redirect is not followed. */
  async function ask(address: string, init: RequestInit = {}) {
    const url = new URL(address, origin).href;
    const cookie = [...jarOf(url)].map((pair) => pair.join('=')).join('; ');
    const headers = { accept: 'text/html', cookie, ...init.headers };
    const response = await send(new Request(url, { ...init, headers, redirect: 'manual' }));
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line) ?? [];
      if (value) jarOf(url).set(name, value);
      else jarOf(url).delete(name);
    }
    const location = response.headers.get('location');
    const html = (await response.text()).replace(/<style>[\s\S]*<\/style>/, '');
    return {
      url,
      status: response.status,
      headers: response.headers,
      html,
      next: location && new URL(location, url).href,
    };
  }

  async function open(address: string, init?: RequestInit) {
    let page = await ask(address, init);
    while (page.next) page = await ask(page.next);
    return page;
  }

  const post = (path: string, body: URLSearchParams | string = '', headers: Record<string, string> = { origin }) =>
    open(path, { method: 'POST', body, headers });

  return {
    ask,
    open,
    post,
    cookies: jarOf(origin),
    signIn: async (login: string, address = '/') => open(`${(await open(address)).url}?login=${login}`),
    decide: (action: string, subjects: Subject[], fields: Record<string, string> = {}) =>
      post('/decisions', formOf(action, subjects, fields)),
  };
}

export function formOf(action: string, subjects: Subject[], fields: Record<string, string> = {}) {
  return new URLSearchParams([
    ...Object.entries({ action, key: randomUUID(), back: '/reports', ...fields }),
    ...subjects.map((subject) => ['subject', JSON.stringify(subject)]),
  ]);
}

/** The latest version of a period, as a page's form names it. */
export async function subjectOf(project: Pick<TestProject, 'annals'>, report: string, month: string): Promise<Subject> {
  const { period, version, digest } = (await project.annals('versions', report, month)).versions.at(-1);
  return { report, period, version, digest };
}

export async function trailOf(project: Pick<TestProject, 'sql'>) {
  const rows = await project.sql('select body from annals.approvals order by report, sequence');
  return rows.map(([body]) => JSON.parse(body ?? ''));
}
