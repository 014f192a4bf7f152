// Hot keys and big keys.
import { recentSeconds, worthARule } from './balance.mjs';
import { bar, byId, empty, html, moreButton, show, table } from './dom.mjs';
import { rate, size, titles } from './format.mjs';
import { keyLink, name } from './names.mjs';
import { nodeName } from './nodes.mjs';

const orders = new Map();

/** Rows stay in their places under the mouse or the keyboard, so that a click hits the key that was meant. */
function steady(box, measure, keys) {
  const earlier = orders.get(measure);
  const isInUse = earlier && box.querySelector('tbody:hover, tbody :focus-visible');
  const rows = isInUse ? earlier.map((old) => keys.find((key) => key.key === old.key) ?? old) : keys;
  orders.set(measure, rows);
  return rows;
}

function remedy(key, worthFrom, view) {
  const advice = key.advice && html('span', { class: 'hint' }, key.advice.split('`').map((piece, i) => (i % 2 ? html('code', {}, piece) : piece)));
  if (key.rule !== undefined) return [html('span', { class: advice ? 'pill' : 'pill good' }, name(key.rule)), advice && [' ', advice]];
  if (key.figure < worthFrom) return html('span', { class: 'hint' }, 'None needed');
  if (!key.paste) return advice;
  const line = `  ${key.paste}`; // Indented as in the example files.
  return [html('div', { class: 'paste' },
    html('code', { tabindex: key.paste.length > 160 && 0 }, key.paste),
    html('button', { type: 'button', 'data-copy': line, title: 'Copy this line for the rules: list' }, view.copied === line ? 'Copied' : 'Copy')), advice];
}

function showKeys(id, measure, keys, worthFrom, view, nothing) {
  const box = byId(id);
  if (keys.length === 0) return show(box, empty(nothing));
  const all = steady(box, measure, keys);
  const few = Math.max(id === 'hot' ? 5 : 3, Math.min(all.filter((key) => key.figure >= worthFrom).length, 10));
  const isOpen = view.open.has(id);
  const most = Math.max(...all.map((key) => key.figure));
  const rows = (isOpen ? all : all.slice(0, few)).map((key) => [
    [keyLink(key), ' ', html('span', { class: 'command' }, key.command.toUpperCase())],
    nodeName(key.node),
    html('span', { class: 'amount' }, measure === 'size' ? size(key.figure) : rate(measure, key.figure), bar(key.figure / most)),
    remedy(key, worthFrom, view),
  ]);
  show(box, table('keys', [['Key', 'lead'], ['Node'], [titles[measure], 'number'], ['Rule', 'wide']], rows),
    moreButton(id, isOpen, all.length - few));
}

export function showHotAndBig(status, seconds, view) {
  const worthFrom = worthARule(seconds.slice(-recentSeconds), view.measure);
  showKeys('hot', view.measure, status.keys[view.measure], worthFrom, view, 'No key has been used in the last few seconds.');
  // No rule's defaults split a smaller value.
  showKeys('big', 'size', status.keys.size, 64 * 1024, view, 'No value has passed through this proxy lately.');
  for (const button of document.querySelectorAll('[data-measure]')) button.ariaPressed = button.dataset.measure === view.measure;
}
