// The answer at the top: is a node overloaded, by which keys, and did the latest change of rules help?
import { balance, clientRate, heavyShare, recentSeconds, worstBalance, worthARule } from './balance.mjs';
import { outgrown } from './databases.mjs';
import { byId, html, show } from './dom.mjs';
import { count, duration, percent, rate, size } from './format.mjs';
import { keyLink, name } from './names.mjs';

const strong = (text) => html('strong', {}, text);
const listed = (items) => items.map((item, i) => [i > 0 && (i + 1 < items.length ? ', ' : ' and '), item]);

function cause(status, recent, { measure, busiest }) {
  const least = Math.max(heavyShare * busiest.rate, worthARule(recent, measure));
  const heavy = status.keys[measure].filter((key) => key.figure >= least);
  // A rule may answer from the cache or from other nodes, so only a key without one is sure to weigh here.
  const suspects = heavy.filter((key) => key.node === busiest.address);
  const plain = suspects.filter((key) => key.rule === undefined).slice(0, 3);
  if (plain.length > 0) {
    const shares = plain.map((key, i) => [keyLink(key), ` causes ${percent(key.figure / busiest.rate)}`, i === 0 && ' of that']);
    const canHelp = plain.some((key) => key.paste);
    return ['The key ', listed(shares), '. ', canHelp ? 'A rule to paste is under Hot keys.' : plain[0].advice];
  }
  const ruled = suspects[0] ?? heavy.find((key) => key.rule !== undefined);
  if (!ruled) return 'No single key stands out. Look for many keys with one hash tag, or for uneven slots.';
  return ['No key without a rule explains it. ', keyLink(ruled), ' is hot and has the rule ',
    strong(name(ruled.rule)), ruled.advice ? `, but ${ruled.advice}` : ': click it to see where it lies.'];
}

function effectOfRules(seconds) {
  const change = seconds.findLastIndex((second) => second.rules_changed);
  if (change < 1) return null;
  const earlier = seconds.slice(0, change).slice(-recentSeconds);
  const recent = seconds.slice(change + 1).slice(-recentSeconds);
  const before = worstBalance(earlier);
  if (!before || clientRate(recent) === 0) return null;
  if (recent.length < recentSeconds) return 'The rules have just changed. Their effect will show here in a moment.';
  const { measure, busiest, isIdle } = balance(recent, before.measure);
  if (!busiest) return null;

  const ago = duration(seconds.at(-1).end_ms - seconds[change].end_ms);
  const loads = `${rate(measure, before.busiest.rate)} to ${rate(measure, busiest.rate)}`;
  const shares = `${percent(before.busiest.share)} to ${percent(busiest.share)}`;
  const [asked, asking] = [earlier, recent].map(clientRate);
  const isComparable = Math.max(asked, asking) < 1.5 * Math.min(asked, asking);
  return [
    `Since the rules changed ${ago} ago, the busiest node has gone from `,
    isIdle ? [strong(loads), ` in ${measure}.`] : [strong(shares), ` of the ${measure} (${loads}).`],
    !isComparable && ` The clients' requests have changed too, from ${rate('requests', asked)} to ${rate('requests', asking)}.`,
  ];
}

function judge(status, seconds) {
  if (status.unready) return ['bad', 'keyfan is not ready', `It is ${status.unready}.`];
  const troubled = status.nodes.filter((node) => node.in_trouble).map((node) => node.address);
  if (troubled.length > 0) {
    const who = troubled.length === 1 ? `${troubled[0]} is` : `${troubled.length} nodes are`;
    return ['bad', `${who} not answering`, 'Requests for the keys there wait or fail until an answer or a failover.'];
  }
  const recent = seconds.slice(-recentSeconds);
  const clients = clientRate(recent);
  if (clients === 0) return ['idle', 'No traffic right now', `Load, hot keys and rules fill in as clients use ${status.listen}.`];
  const worst = worstBalance(recent);
  const traffic = `Clients send ${count(clients)} requests a second`;
  if (!worst) return ['good', 'The nodes have little to do', `${traffic}, and too little reaches the nodes to strain one.`];
  if (worst.nodes.length === 1) return ['idle', 'One node carries everything', `${traffic}. The cluster has no other primary to share them.`];
  const { busiest, measure, fair } = worst;
  const share = [strong(percent(busiest.share)), ` of the ${measure}, where ${percent(fair)} would be fair.`];
  if (!busiest.isOver) return ['good', 'No node is carrying much more than its share', [`${traffic}. The busiest node takes `, share]];
  return ['over', `${busiest.address} is carrying more than its share`, ['It takes ', share, ' ', cause(status, recent, worst)]];
}

function losses({ damaged }) {
  if (damaged.length === 0) return null;
  const found = damaged.length === 1 ? ' has lost data, found ' : ' have lost data, the last found ';
  return html('p', { class: 'bad' }, listed(damaged.map(keyLink)), found, `${duration(damaged[0].age_ms)} ago. `,
    'Restore each, or delete it and write it again. The log has the details.');
}

const overgrowth = (status) =>
  outgrown(status).map(({ number, bytes, node }) =>
    html('p', { class: 'bad' }, `Database ${number} has outgrown its share: it takes ${size(bytes)}, all on ${node}. Keep big data in database 0.`));

export function showVerdict(status, seconds) {
  const [tone, headline, reason] = judge(status, seconds);
  byId('verdict').dataset.tone = tone;
  show(byId('headline'), headline);
  const effect = tone !== 'bad' && effectOfRules(seconds);
  show(byId('reasons'), html('p', {}, reason), effect && html('p', {}, effect), losses(status), overgrowth(status));
}
