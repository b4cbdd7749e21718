export const TABLES = `
.scroll { margin: .75rem 0; overflow-x: auto; background:
  linear-gradient(to left, var(--card) 50%, transparent) right / 3rem 100% no-repeat local,
  linear-gradient(to left, var(--rule), transparent) right / 1rem 100% no-repeat, var(--card) }
table { width: 100%; border-collapse: collapse; font-size: .875rem; overflow-wrap: break-word }
th, td { max-width: 30rem; padding: .6rem 1rem; text-align: left; vertical-align: baseline }
thead th { background: var(--head); color: var(--soft); font-size: .78rem; font-weight: 600; white-space: nowrap }
thead a, [aria-sort] { color: inherit }
th[aria-sort] { color: var(--ink) }
[aria-sort=ascending] a::after { content: " ↑" }
[aria-sort=descending] a::after { content: " ↓" }
tbody tr { border-top: 1px solid var(--rule) }
tbody tr.below { border: 0 }
.below td { max-width: none; padding-top: 0 }
tbody th { font-weight: 500 }
tbody th a { display: inline-block; font-weight: 600 }
tbody tr:hover, tbody tr:hover + .below, tbody tr:has(+ .below:hover) { background: var(--head) }
.figures { text-align: right }
.figures + :not(.figures) { padding-left: 2rem }
:is(td, th) small { display: block }
:is(td, th) :is(time, data) { white-space: nowrap }
.moves { display: grid; grid-template-columns: 1fr auto 4.6rem; gap: 0 .75rem; max-width: 24rem }
.moves > :not(:nth-child(3n + 1)) { text-align: right }
td .message { display: block; min-width: 12rem; overflow-wrap: anywhere }
.pager { display: flex; flex-wrap: wrap; gap: .5rem 1rem; justify-content: space-between; align-items: center; color: var(--soft); font-size: .875rem }
.pager div { display: flex; flex-wrap: wrap; gap: .35rem }
@media screen and (max-width: 48rem) {
  table:not(.stacks) { width: max-content; min-width: 100% }
  table:not(.stacks) :is(th, td) { max-width: 15rem; padding: .55rem .7rem }
  table:not(.stacks) tr > :first-child { position: sticky; left: 0; max-width: 10rem; box-shadow: inset -1px 0 var(--rule) }
  table:not(.stacks) tbody th { background: var(--card) }
  table:not(.stacks) thead th { max-width: 9rem; white-space: normal; vertical-align: bottom }
  .stacks, .stacks :is(thead, tbody) { display: block; overflow-wrap: anywhere }
  .stacks thead tr { display: none }
  .stacks thead tr:has(a) { display: flex; flex-wrap: wrap; gap: 0 1rem; padding: .5rem 1rem; border-bottom: 1px solid var(--rule); background: var(--head) }
  .stacks thead tr::before { content: "Sort by"; padding: .15rem 0; color: var(--soft); font-size: .78rem }
  .stacks thead th:not(:has(a)), .stacks td:empty { display: none }
  .stacks tbody tr { display: block; padding: .75rem 1rem }
  .stacks tbody tr:first-child { border: 0 }
  .stacks tbody tr.below { margin-top: -.5rem; padding-top: 0 }
  .stacks tr :is(th, td):is(th, td) { max-width: none; padding: .15rem 0; text-align: left }
  .stacks tbody :is(th, td:not(:empty)) { display: block }
  .stacks tbody th { font-size: .9375rem }
  .stacks tr td[data-label]:not(:empty) { position: relative; padding-left: 36% }
  .stacks td[data-label]::before { content: attr(data-label); float: left; width: 54%; margin-left: -56.25%; color: var(--soft) }
  .stacks td[data-label]::after { content: ""; display: block; clear: both }
  .stacks .moves { display: flex; flex-wrap: wrap; gap: 0 .5rem }
  .stacks .moves > :nth-child(3n + 1) { width: 100% }
  .stacks td .message { min-width: 0 } }
@media print { .scroll { overflow: visible } }
`;
