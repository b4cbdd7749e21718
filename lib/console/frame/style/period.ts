/** The pages of a period. */
export const PERIOD = `
.choices, .choices nav { display: flex; flex-wrap: wrap; gap: .35rem }
.choices { gap: .5rem 1.5rem; margin: .6rem 0 }
.choices a { padding: .2rem .7rem; border: 1px solid var(--rule); border-radius: 1rem; background: var(--card); color: var(--soft); font-size: .8125rem }
.choices a:hover { color: var(--ink) }
.choices [aria-current] { border-color: var(--accent); background: var(--info-wash); color: var(--ink); font-weight: 600 }
.cards.waterfalls { grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.timeline > .open { color: var(--soft) }
.timeline > .open::before { border: 2px solid var(--level); background: var(--card) }
.timeline li > p + small { display: block }
.timeline li > small + p { margin: .15rem 0 0 }
.timeline + form { margin-top: 1rem }
tr:has(.same-row) { border-top: 0 }
tr:has(.same-row) > * { padding-top: 0 }
.unseen { position: absolute; width: 1px; overflow: hidden; clip-path: inset(50%); white-space: nowrap }
th:has(.unseen) { position: relative }
.pick { display: flex; gap: .6rem; align-items: baseline }
.pick input { flex: none; width: 1.05rem; height: 1.05rem; margin: 0; align-self: center }
@media screen and (max-width: 48rem) {
  .stacks tbody tr:has(.same-row) { padding-top: 0 }
  .dense .stacks tbody tr { position: relative; display: flex; flex-wrap: wrap; padding-block: .6rem }
  .dense .stacks tbody tr :is(th, td[data-label]:not(.figures)) { margin-right: .35rem; padding-left: 0; font-size: .875rem; font-weight: 600 }
  .dense .stacks td[data-label]::before { float: none; margin: 0 .35rem 0 0; font-size: .78rem }
  .dense .stacks td[data-label]:not(.figures)::before { content: "·" }
  .dense .stacks tbody tr::before { content: ""; order: 1; width: 100% }
  .dense .stacks tbody tr td.figures[data-label] { order: 2; min-width: 50%; padding: 0 .5rem 0 0 }
  .dense .stacks tbody tr td:not([data-label]) { margin-left: auto; padding-left: 0 } }
`;
