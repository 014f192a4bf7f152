// Figures in words.

const digits = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const count = (value) =>
  value < 1e5 ? digits(value) : value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${digits(bytes / 1024 ** power)}\u00a0${units[power]}`;
}

export function percent(share) {
  if (share > 0 && share < 0.005) return '<1%';
  return share < 1 && share >= 0.995 ? '>99%' : `${Math.round(100 * Math.min(share || 0, 1))}%`;
}

export function duration(ms) {
  const units = [[86_400_000, 'd'], [3_600_000, 'h'], [60_000, 'min'], [1000, 's']];
  const [length, unit] = units.find(([each]) => ms >= 2 * each) ?? units.at(-1);
  return `${Math.round(ms / length)}\u00a0${unit}`;
}

export const titles = { requests: 'Requests', bytes: 'Bytes', size: 'Size' };

/** `measure` is `requests` or `bytes`. */
export const amount = (measure, value) => (measure === 'bytes' ? size : count)(value);

export const rate = (measure, value) => `${amount(measure, value)}/s`;
