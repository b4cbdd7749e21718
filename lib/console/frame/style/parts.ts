export const PARTS = `
section { margin-top: 2rem }
.section-head { display: flex; flex-wrap: wrap; gap: .25rem 1rem; justify-content: space-between; align-items: baseline; font-size: .875rem }
.section-head h2 { margin: 0 }
.section-head + .note { margin-top: .25rem }
.note { font-size: .875rem }
.card, .tiles > div, .scroll, .empty, figure, pre { border: 1px solid var(--rule); border-radius: 10px; background: var(--card) }
.card, pre { margin: .75rem 0; padding: 1rem 1.15rem }
.card > :first-child { margin-top: 0 }
.card > :last-child { margin-bottom: 0 }
.badge { display: inline-block; padding: .1rem .55rem; border-radius: 1rem; background: var(--wash); color: var(--tone);
  font-size: .78rem; font-weight: 600; white-space: nowrap }
.notice { margin: .75rem 0; padding: .75rem 1rem; border-left: 3px solid var(--tone); border-radius: 8px; background: var(--wash) }
main > .notice:first-child { margin: 0 0 1.25rem }
.notice > .note { max-width: none; margin-bottom: 0 }
.notice > b:first-child { color: var(--tone) }
.output { padding: .6rem .8rem; border-radius: 6px; background: var(--wash); font: .8125rem/1.6 var(--mono); white-space: pre-wrap; overflow-wrap: anywhere }
.output + .output { margin-top: .4rem }
.empty { margin: .75rem 0; padding: 2rem 1rem; text-align: center }
.empty p { margin: .25rem auto 0; color: var(--soft); font-size: .875rem }
dt { font-size: .8125rem }
dd { margin: 0 }
.tiles { display: flex; flex-wrap: wrap; gap: .75rem; margin: .75rem 0 }
.tiles > div { position: relative; flex: 1 1 8.5rem; max-width: 100%; padding: .85rem 1.1rem; overflow-wrap: break-word }
.tiles > div:has(data) { flex-basis: 13rem }
.tiles dt { font-weight: 500 }
.tiles dd > b { display: block; color: var(--tone, var(--ink)); font-size: clamp(1.15rem, 4.5vw, 1.5rem); line-height: 1.35; letter-spacing: -.02em }
.tiles small { display: block }
.tiles dt a { color: inherit }
.tiles dt a::after { content: ""; position: absolute; inset: 0 }
.tiles > div:has(dt a):hover { border-color: var(--level) }
.facts { display: flex; flex-wrap: wrap; gap: .75rem 3rem; margin: .75rem 0 }
.tabs { display: flex; flex-wrap: wrap; gap: 0 1.4rem; margin: 1.25rem 0 1rem; border-bottom: 1px solid var(--rule); font-size: .875rem }
.tabs a { margin-bottom: -1px; padding: .55rem 0; border-bottom: 2px solid transparent; color: var(--soft); font-weight: 500 }
.tabs a:hover, .tabs [aria-current] { color: var(--ink) }
.tabs [aria-current] { border-color: var(--accent) }
.tabs small { margin-left: .15rem; padding: .05rem .4rem; border-radius: 1rem; background: var(--plain-wash); font-size: .75rem }
details { margin: .5rem 0 }
summary { padding: .3rem 0; color: var(--accent); font-size: .875rem; cursor: pointer }
summary small { margin-left: .5rem }
.slow[aria-busy] { margin: .75rem 0; padding: 1.5rem 1.15rem; border: 1px dashed var(--level); border-radius: 10px }
.slow[aria-busy]::before { content: "Working it out… "; color: var(--soft) }
.diff { padding: .5rem 0 }
.diff > * { display: block; padding: 0 1rem 0 2.2rem; text-indent: -1.2rem; text-decoration: none }
.diff ins { background: var(--good-wash) }
.diff del { background: var(--bad-wash) }
.timeline { margin: 1.25rem 0 0 .3rem; padding: 0; list-style: none; font-size: .875rem }
.timeline > li { position: relative; padding: 0 0 .9rem 1.3rem; border-left: 2px solid var(--rule) }
.timeline > li:last-child { padding-bottom: 0; border-color: transparent }
.timeline > li::before { content: ""; position: absolute; top: 0; left: -6px; width: 10px; height: 10px;
  border-radius: 50%; background: var(--tone, var(--data)) }
.timeline > li > p:first-child { position: relative; top: -.36rem; margin: 0 0 -.2rem }
.timeline b + small { margin-left: .5rem }
.timeline dl { display: grid; grid-template-columns: min(11rem, 38%) 1fr; gap: 0 1rem; margin: 0; align-items: baseline }
`;
