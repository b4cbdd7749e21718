/** Colour never carries a meaning alone: each use has a word or a shape beside it. */
export const STYLE = `
:root { color-scheme: light dark;
  --paper: #faf9f6; --card: #fff; --ink: #1f2529; --soft: #5a646b; --rule: #e2dfd7; --level: #8b959c;
  --data: #23659f; --logic: #a4560f; --good: #1c6e49; --warn: #855a00; --bad: #ad2f2f;
  --good-wash: #e6f3eb; --warn-wash: #fbf1d9; --bad-wash: #fbe9e7; --plain-wash: #efede7;
  --serif: Charter, "Bitstream Charter", "Charis SIL", "Iowan Old Style", "Sitka Text", Cambria, Georgia, serif;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace }
@media screen and (prefers-color-scheme: dark) { :root {
  --paper: #15181b; --card: #1d2125; --ink: #e7e5e0; --soft: #a3acb3; --rule: #32383e; --level: #76818a;
  --data: #7cb7ec; --logic: #eba562; --good: #74cf9f; --warn: #e5bd62; --bad: #f2918a;
  --good-wash: #193026; --warn-wash: #332b17; --bad-wash: #3a2120; --plain-wash: #272c31 } }
* { box-sizing: border-box }
body { max-width: 68rem; margin: 0 auto; padding: 0 clamp(1rem, 4vw, 2.5rem); background: var(--paper); color: var(--ink);
  font: 1rem/1.55 Inter, system-ui, "Segoe UI", Helvetica, Arial, sans-serif; overflow-wrap: anywhere }
a { color: var(--data); text-underline-offset: .18em; text-decoration-thickness: 1px }
:focus-visible { outline: 2px solid var(--data); outline-offset: 2px; border-radius: 3px }
main:focus-visible { outline: none }
.skip { position: absolute; top: -4rem; padding: .5rem 1rem; background: var(--card) }
.skip:focus { top: .5rem }
header, header nav, .contents { display: flex; flex-wrap: wrap; gap: .3rem .8rem; align-items: baseline }
header { justify-content: space-between; padding: 1rem 0; border-bottom: 1px solid var(--rule) }
header, footer, .note, .contents, summary { font-size: .875rem }
header, footer, .note, small, dt, .kicker, .absent { color: var(--soft) }
.brand { margin-right: .6rem; font: italic 600 1.25rem var(--serif); color: var(--ink) }
footer { margin-top: 4rem; padding: 1.2rem 0 2.5rem; border-top: 1px solid var(--rule) }
h1, h2 { font-family: var(--serif); font-weight: 600; line-height: 1.15; letter-spacing: -.01em }
h1 { margin: 0 0 1.1rem; font-size: clamp(1.9rem, 6vw, 2.7rem) }
h2 { margin: 2.8rem 0 .7rem; font-size: 1.55rem }
h3, h4 { margin: 1.7rem 0 .6rem; font-size: 1rem; font-weight: 600 }
p { max-width: 46rem; margin: .6rem 0 }
small { font-size: .8125rem; font-weight: 400 }
.kicker { margin: 2.2rem 0 .3rem; font-size: .9375rem }
.contents { gap: .4rem 1.4rem; margin-top: 1.3rem }
.left-out { padding-left: .7rem; border-left: 2px dotted var(--level) }
.good { --tone: var(--good); --wash: var(--good-wash) }
.warn { --tone: var(--warn); --wash: var(--warn-wash) }
.bad { --tone: var(--bad); --wash: var(--bad-wash) }
.plain { --tone: var(--soft); --wash: var(--plain-wash) }
.badge { padding: .12rem .55rem; border-radius: 1rem; background: var(--wash); color: var(--tone);
  font-size: .78rem; font-weight: 600; white-space: nowrap }
.callout { margin: .8rem 0; padding: .75rem 1rem; border-radius: 8px; background: var(--wash) }
.callout > b:first-child { color: var(--tone) }
.message { white-space: pre-wrap }
.tiles, .cards { display: grid; gap: .75rem; margin: .8rem 0 }
.tiles { grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)) }
.cards { grid-template-columns: repeat(auto-fill, minmax(min(14rem, 100%), 1fr)) }
.cards.wide { grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)) }
.ranking { max-width: 42rem }
.tiles > div, figure, .scroll, pre { border: 1px solid var(--rule); border-radius: 8px; background: var(--card) }
.tiles > div, figure { min-width: 0; margin: 0; padding: .8rem 1rem }
dt, figcaption { font-size: .8125rem }
dd { margin: 0 }
.tiles dd, figcaption strong { display: block; font-size: 1.4rem; font-weight: 600; line-height: 1.3 }
.tiles small, td small, th small, figcaption small { display: block }
.scroll { margin: .8rem 0; overflow-x: auto; background:
  linear-gradient(to left, var(--card) 50%, transparent) right / 3rem 100% no-repeat local,
  linear-gradient(to left, var(--rule), transparent) right / 1rem 100% no-repeat, var(--card) }
table { width: 100%; border-collapse: collapse; font-size: .875rem; overflow-wrap: break-word }
th, td { max-width: 26rem; padding: .5rem .9rem; text-align: left; vertical-align: baseline }
tbody tr { border-top: 1px solid var(--rule) }
tbody th { font-weight: 500 }
thead th { color: var(--soft); font-size: .78rem; font-weight: 600; white-space: nowrap }
.figures { text-align: right }
.figures + :not(.figures) { padding-left: 2rem }
.figures, svg, time { font-variant-numeric: tabular-nums }
td time, th time, td data, td code { white-space: nowrap }
td .message { display: block; min-width: 14rem }
bdi { white-space: pre-wrap }
code, pre { font: .8125rem/1.6 var(--mono) }
pre { margin: .8rem 0; padding: .8rem 1rem; white-space: pre-wrap }
.command { white-space: pre-wrap; -webkit-user-select: all; user-select: all }
.diff { padding: .5rem 0 }
.diff > * { display: block; padding: 0 1rem 0 2.2rem; text-indent: -1.2rem; text-decoration: none }
.diff ins { background: var(--good-wash) }
.diff del { background: var(--bad-wash) }
details { margin: .5rem 0 }
summary { padding: .3rem 0; color: var(--data); cursor: pointer }
.list > details { margin: 0; border-bottom: 1px solid var(--rule) }
.list > details > summary { padding: .6rem 0; color: var(--ink); font-size: .9375rem }
.list > details[open] { padding-bottom: .8rem }
summary small, .timeline b + small { margin-left: .5rem }
.timeline { margin: .3rem 0 0 .3rem; padding: 0; list-style: none; font-size: .875rem }
.timeline > li { position: relative; padding: 0 0 .9rem 1.3rem; border-left: 2px solid var(--rule) }
.timeline > li:last-child { padding-bottom: 0; border-color: transparent }
.timeline > li::before { content: ""; position: absolute; top: 0; left: -6px; width: 10px; height: 10px;
  border-radius: 50%; background: var(--tone, var(--data)) }
.timeline > li > p:first-child { position: relative; top: -.36rem; margin: 0 0 -.2rem }
.timeline dl { display: grid; grid-template-columns: min(11rem, 38%) 1fr; gap: 0 1rem; margin: 0; align-items: baseline }
h2 + .timeline { margin-top: 1.3rem }
figcaption + svg { margin-top: .5rem }
svg { display: block; overflow: visible }
svg text { fill: var(--ink); font-size: 12px }
svg .soft { fill: var(--soft) }
svg .strong { font-weight: 600 }
svg .level { fill: var(--level) }
svg .data { fill: var(--data) }
svg .logic { fill: var(--logic) }
svg .other { fill: var(--soft) }
svg .trend { stroke: var(--data); stroke-width: 2 }
svg .guide { stroke: var(--level); stroke-width: 1 }
svg .band { fill: var(--good-wash) }
svg .approved { fill: var(--good); font-weight: 600 }
svg .ring { fill: var(--card); stroke: var(--good); stroke-width: 2 }
svg .link { stroke: var(--level); stroke-dasharray: 2 3 }
.bars text { paint-order: stroke; stroke: var(--card); stroke-width: 5px; font-size: 13px }
.graph { margin: 1rem auto }
.graph path { fill: none; stroke: var(--level) }
.graph marker path { fill: var(--level) }
.graph rect { fill: var(--paper); stroke: var(--rule) }
.graph .snapshot rect { stroke: var(--data) }
.graph .report rect { fill: var(--good-wash); stroke: var(--good) }
.graph .name { font-family: var(--mono) }
.graph a .name { text-decoration: underline }
@media screen and (max-width: 48rem) {
  table { width: max-content; min-width: 100% }
  th, td { max-width: 15rem; padding: .5rem .7rem }
  tr > :first-child { position: sticky; left: 0; max-width: 11rem;
    background: linear-gradient(to left, var(--rule) 1px, var(--card) 1px) }
  thead th { max-width: 9rem; white-space: normal; vertical-align: bottom } }
@media print { .skip, .contents { display: none } figure, tr { break-inside: avoid } .scroll { overflow: visible } }
`;
