export const SNAPSHOTS = `
.timeline.versions { margin-top: .5rem }
.versions > li { padding-bottom: 1.1rem }
.versions .badge { margin-left: .25rem }
.versions dl { grid-template-columns: min(11rem, 38%) minmax(0, 1fr) }
.versions :is(dt, dd) { overflow-wrap: anywhere; white-space: pre-wrap }
.versions :is(details, .note) { margin: 0 }
.versions .before { color: var(--soft) }
.share { display: inline-flex; gap: .6rem; align-items: center }
.share svg { border-radius: 2px; background: var(--plain-wash) }
`;
