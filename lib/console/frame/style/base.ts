/** Colours, text, and the layout around every page. */
export const BASE = `
:root { color-scheme: light dark;
  --paper: #f6f7f9; --card: #fff; --ink: #18212b; --soft: #586472; --rule: #e1e5ea; --level: #8793a1; --head: #fafbfc;
  --accent: #1d5bb8; --on-accent: #fff; --data: #2f6fcb; --logic: #b05c10; --good: #16704a; --warn: #8a5600; --bad: #b42a2a;
  --good-wash: #e4f4ec; --warn-wash: #fdf1d7; --bad-wash: #fdeae8; --info-wash: #e8f0fc; --plain-wash: #edf0f3;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace }
@media screen and (prefers-color-scheme: dark) { :root {
  --paper: #11151a; --card: #191e25; --ink: #e6eaef; --soft: #9daab8; --rule: #2b333d; --level: #6f7c8b; --head: #1d232b;
  --accent: #86b6f7; --on-accent: #0d1a2b; --data: #6fa7f0; --logic: #eba562; --good: #6fd0a0; --warn: #e9bf63; --bad: #f5948d;
  --good-wash: #163026; --warn-wash: #342a14; --bad-wash: #3b1f1f; --info-wash: #182a43; --plain-wash: #252c35 } }
* { box-sizing: border-box }
body { margin: 0; background: var(--paper); color: var(--ink); overflow-wrap: anywhere;
  font: .9375rem/1.5 Inter, -apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, Helvetica, Arial, sans-serif }
header > div, main, footer { max-width: 76rem; margin: 0 auto; padding: 0 clamp(1rem, 3.5vw, 2rem) }
main { padding-top: 1.75rem }
footer { padding-block: 3rem 2rem; font-size: .8125rem }
a { color: var(--accent); text-underline-offset: .18em; text-decoration-thickness: 1px }
nav a, table a, dt a { text-decoration: none }
table a:hover, .parents a:hover { text-decoration: underline }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; border-radius: 4px }
main:focus-visible { outline: none }
.skip { position: absolute; top: -4rem; z-index: 2; padding: .5rem 1rem; background: var(--card) }
.skip:focus { top: .5rem }
h1, h2, h3, h4 { font-weight: 600; line-height: 1.25 }
h1 { margin: 0; font-size: clamp(1.4rem, 5vw, 1.75rem); letter-spacing: -.02em }
h2 { margin: 2rem 0 .75rem; font-size: 1.125rem; letter-spacing: -.01em }
h3, h4 { margin: 1.5rem 0 .5rem; font-size: .9375rem }
p { max-width: 48rem; margin: .5rem 0 }
b, strong { font-weight: 600 }
small { font-size: .8125rem; font-weight: 400 }
footer, small, dt, .note, .subtitle, .absent, .viewer, .owner { color: var(--soft) }
.unverified { color: var(--warn) }
code, pre { font: .8125rem/1.6 var(--mono) }
data, time, svg, .figures { font-variant-numeric: tabular-nums }
bdi, pre, .message, .command { white-space: pre-wrap }
.command { -webkit-user-select: all; user-select: all }
.good { --tone: var(--good); --wash: var(--good-wash) }
.warn { --tone: var(--warn); --wash: var(--warn-wash) }
.bad { --tone: var(--bad); --wash: var(--bad-wash) }
.info { --tone: var(--accent); --wash: var(--info-wash) }
.plain { --tone: var(--soft); --wash: var(--plain-wash) }
header { border-bottom: 1px solid var(--rule); background: var(--card); font-size: .875rem }
header > div { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: center }
.owner { display: flex; gap: .7rem; align-items: baseline; padding: .7rem 0 }
.brand { color: var(--ink); font: italic 600 1.3rem Charter, "Bitstream Charter", "Iowan Old Style", Cambria, Georgia, serif }
header nav { display: flex; gap: 0 1.5rem; margin-bottom: -1px }
header nav a { padding: 1.05rem 0 .95rem; border-bottom: 2px solid transparent; color: var(--soft); font-weight: 500; white-space: nowrap }
header nav a:hover, header nav [aria-current] { color: var(--ink) }
header nav [aria-current] { border-color: var(--accent) }
.viewer { display: flex; gap: .5rem; align-items: center; margin-left: auto; font-size: .8125rem }
.viewer form { margin: 0 }
.parents { margin-bottom: .35rem; font-size: .875rem }
.parents a::after { content: "/"; display: inline-block; margin: 0 .5rem; color: var(--level) }
.heading, .title, .actions { display: flex; flex-wrap: wrap; gap: .5rem .75rem; align-items: center }
.heading { justify-content: space-between; margin-bottom: 1.25rem }
.subtitle { margin: .3rem 0 0 }
.alone { max-width: 30rem; margin: 14vh auto 2rem; padding: 2rem; border: 1px solid var(--rule); border-radius: 12px; background: var(--card) }
.alone h1 { margin: 1rem 0 .5rem }
@media screen and (max-width: 52rem) {
  header > div { column-gap: 1rem }
  header nav { order: 1; width: 100%; flex-wrap: wrap; gap: 0 .4rem; justify-content: space-between }
  header nav a { padding: .6rem 0 .65rem }
  main { padding-top: 1.25rem } }
@media screen and (max-width: 32rem) { .alone { margin-inline: 1rem } .owner span { display: none } }
@media print { .skip, header nav, form, .actions, .tabs { display: none } figure, tr { break-inside: avoid } }
`;
