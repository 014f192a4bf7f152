// The keys that are being split or resized.
import { byId, empty, html, show } from './dom.mjs';
import { count, duration } from './format.mjs';
import { keyLink, name } from './names.mjs';

export function showMoves({ running, done, failed }) {
  const item = (move) =>
    html('li', {}, keyLink(move), html('span', { class: 'pill' }, move.stage),
      html('span', { class: 'hint' }, `A ${move.kind} under `, name(move.rule), `, for ${duration(move.age_ms)}`));
  show(byId('moves'),
    running.length > 0 ? html('ul', { class: 'moves' }, running.map(item)) : empty('No key is being split or resized.'),
    html('p', { class: 'hint' }, `So far ${count(done)} finished, ${count(failed)} failed.`));
}
