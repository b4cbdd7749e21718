/** A button is plain, or has the class `primary`, `danger` or `quiet`. A link with the class `button` looks like one. */
export const CONTROLS = `
form { margin: .75rem 0 }
.row { display: flex; flex-wrap: wrap; gap: .5rem; align-items: end }
.row > a { align-self: center; font-size: .875rem }
.row > [type=search] { flex: 0 1 18rem; width: 8rem; flex-grow: 1; max-width: 18rem }
.field { display: grid; gap: .25rem; min-width: 0; max-width: 40rem; margin: .75rem 0 }
.row .field { margin: 0 }
.field > span { color: var(--soft); font-size: .8125rem; font-weight: 500 }
button, .button, input, select, textarea { max-width: 100%; padding: .4rem .8rem; border: 1px solid var(--level); border-radius: 7px;
  background: var(--card); color: var(--ink); font: inherit; font-size: .875rem }
button, .button, select, input:not([type=checkbox], [type=radio]) { min-height: 2.25rem }
input, select, textarea { padding-inline: .6rem; accent-color: var(--accent) }
textarea { width: 100%; min-height: 4.5rem; resize: vertical }
button, .button { display: inline-block; border-color: color-mix(in srgb, var(--level) 50%, var(--rule));
  font-weight: 500; text-decoration: none; cursor: pointer }
button:hover, a.button:hover { background: var(--plain-wash) }
button.primary, a.button.primary { border-color: var(--accent); background: var(--accent); color: var(--on-accent) }
.primary:hover { filter: brightness(1.1) }
.danger { color: var(--bad) }
.quiet { border-color: transparent; background: none; color: var(--accent); font-size: inherit }
button:disabled, .button[aria-disabled] { opacity: .45; cursor: default }
@media screen and (max-width: 32rem) { input, select, textarea { font-size: 1rem } }
`;
