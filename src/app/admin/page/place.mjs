// Where one key's parts lie.
import { byId, empty, html, show } from './dom.mjs';
import { count, counted, duration, size, sum } from './format.mjs';
import { name } from './names.mjs';
import { colourOf, nodeName } from './nodes.mjs';

/** The heading for each role that the proxy gives. */
const headings = {
  size: 'The key itself',
  hash: 'The hash that holds it',
  parts: 'Parts',
  ends: 'Head and tail',
  middle: 'Middle segments',
  target: 'Parts that a move is filling',
  next: 'Parts that an overwrite is filling',
  copies: 'Copies, which exist while it is read',
};

const isStored = (piece) => piece.type !== 'none';

function content(pieces) {
  const stored = pieces.filter(isStored);
  if (stored.length === 0) return 'nothing stored';
  const length = sum(stored.map((piece) => piece.length));
  const memory = sum(stored.map((piece) => piece.memory));
  return `${stored[0].type === 'string' ? size(length) : counted(length, 'element')} in ${size(memory)} of memory`;
}

function tally(role, pieces) {
  if (role === 'copies') return `${pieces.filter(isStored).length} of ${pieces.length}`;
  return counted(pieces.length, role === 'middle' ? 'segment' : 'part');
}

function group({ role, count: total, measured }, primaries) {
  const largest = Math.max(1, ...measured.map((piece) => piece.length));
  const square = (piece) =>
    html('i', {
      class: !isStored(piece) && 'absent',
      style: isStored(piece) && `opacity: ${(0.35 + (0.65 * piece.length) / largest).toFixed(2)}`,
      title: `Slot ${piece.slot}: ${content([piece])}`,
    });
  const addresses = new Set([...(total > 2 ? primaries : []), ...measured.map((piece) => piece.node)]);
  const row = (address) => {
    const here = measured.filter((piece) => piece.node === address);
    return html('li', { class: address && colourOf(address) }, nodeName(address),
      html('span', { class: 'squares', 'aria-hidden': 'true' }, here.map(square)),
      html('span', {}, total > 1 && [html('b', {}, tally(role, here)), ' · '], html('span', { class: 'hint' }, content(here))));
  };
  const extent = measured.length < total ? `a sample of ${count(measured.length)} out of ${count(total)}` : total > 1 && content(measured);
  return total > 0 && [html('h3', {}, headings[role], html('span', { class: 'hint' }, extent)), html('ul', { class: 'pieces' }, [...addresses].map(row))];
}

export function showPlace(key, report, primaries) {
  const fact = (title, value) => html('div', {}, html('dt', {}, title), html('dd', {}, value));
  show(byId('place'),
    html('p', { class: 'found' }, html('b', { class: 'key' }, name(key, { longest: 200 })), ` is ${report.form}.`),
    html('dl', {},
      fact('Rule', report.rule === undefined ? 'none' : name(report.rule)),
      fact('Slot', String(report.slot)),
      fact('Node of that slot', nodeName(report.node)),
      report.pieces.some((some) => some.measured.some(isStored)) && fact('Expires', report.ttl_ms === undefined ? 'never' : `in ${duration(report.ttl_ms)}`)),
    report.pieces.map((pieces) => group(pieces, primaries)));
}

export const showNoPlace = (words, isFailure) =>
  show(byId('place'), isFailure ? html('p', { class: 'empty bad' }, words) : empty(words));
