// Users' text, which the proxy sends as hex because it may be any bytes.
import { html } from './dom.mjs';

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

const bytesOf = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
const hexOf = (text) => [...encoder.encode(text)].map((byte) => byte.toString(16).padStart(2, '0')).join('');

/** What is invisible, changes the text around it, or stands for bytes that are not UTF-8. */
const unsafe = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\ufffd]/u;

/** The characters of a name, each as `[text, isEscape]`. */
function characters(hex) {
  const bytes = bytesOf(hex);
  const all = [];
  for (let at = 0; at < bytes.length; ) {
    const size = bytes[at] < 0xc0 ? 1 : bytes[at] < 0xe0 ? 2 : bytes[at] < 0xf0 ? 3 : 4;
    const character = decoder.decode(bytes.subarray(at, at + size));
    const isInnerSpace = character === ' ' && at > 0 && at + 1 < bytes.length;
    const looksLikeEscape = /^\\x[0-9a-fA-F]{2}/.test(String.fromCharCode(...bytes.subarray(at, at + 4)));
    const isEscape = looksLikeEscape || (unsafe.test(character) && !isInnerSpace);
    all.push(isEscape ? [`\\x${hex.substr(2 * at, 2)}`, true] : [character, false]);
    at += isEscape ? 1 : size;
  }
  return all;
}

/** A name as it can be typed. `parseTyped` undoes it. */
export const typed = (hex) => characters(hex).map(([text]) => text).join('');

export const parseTyped = (text) =>
  text.split(/\\x([0-9a-fA-F]{2})/).map((piece, i) => (i % 2 ? piece.toLowerCase() : hexOf(piece))).join('');

/** A name as text. A long one loses its middle; `cut` says that its end is not known. */
export function name(hex, { cut = false, longest = 72 } = {}) {
  let all = characters(hex);
  const gap = ['…', true];
  if (cut) all = [...all.slice(0, longest), gap];
  else if (all.length > longest) all = [...all.slice(0, longest - 16), gap, ...all.slice(-15)];
  if (all.length === 0) all = [['empty name', true]];
  const element = html('bdi', { dir: 'ltr' },
    all.map(([text, isEscape]) => (isEscape ? html('span', { class: 'escape' }, text) : text)));
  element.normalize();
  return element;
}

/** A key that can be clicked to look it up, unless only its start is known. */
export const keyLink = ({ key, cut }) =>
  cut
    ? html('span', { class: 'key', title: 'Longer than 512 bytes, so only its start is known' }, name(key, { cut }))
    : html('button', { type: 'button', class: 'key', 'data-key': key, title: `Look up ${typed(key)}` }, name(key));
