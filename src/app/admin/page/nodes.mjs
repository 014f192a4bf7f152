// The names and colours of nodes.
import { html } from './dom.mjs';

const colours = new Map();

/** The class that colours a node, for as long as the page is open. */
export function colourOf(address) {
  if (!colours.has(address)) colours.set(address, `n${colours.size % 8}`);
  return colours.get(address);
}

export const nodeName = (address) =>
  address ? html('span', { class: `node ${colourOf(address)}`, title: address }, address) : html('span', { class: 'hint' }, 'unknown');
