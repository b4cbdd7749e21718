export const CHARTS = `
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(14rem, 100%), 1fr)); gap: .75rem; margin: .75rem 0 }
figure { min-width: 0; margin: 0; padding: .85rem 1.1rem }
figcaption { font-size: .8125rem }
figcaption :is(strong, small) { display: block }
figcaption strong { font-size: 1.4rem; line-height: 1.3 }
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
`;
