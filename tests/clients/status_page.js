// The status page in a browser. The arguments are PORT ADMIN_PORT CONFIG; clients_test.cpp starts the proxy.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const Redis = require('ioredis');
const { launch } = require('./browser');
const { address, cart } = require('./common');

const [adminPort, config] = process.argv.slice(3);
const origin = `http://127.0.0.1:${adminPort}`;
const password = 'pä:ß "1"';
const hot = Buffer.concat([Buffer.from('<img src=x>"\u202e\n'), Buffer.from([0xff]), Buffer.from('\\x41é')]);
const hotAsShown = '<img src=x>"\\xe2\\x80\\xae\\x0a\\xff\\x5cx41é';

async function test(page, redis) {
  const shows = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();

  await page.goto(origin);
  await page.getByLabel('Password').fill('wrong');
  await page.keyboard.press('Enter');
  await shows('#login-error', 'That is not the password');
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
  await shows('#headline', 'No traffic');

  await redis.hset('cart:1', cart);
  await redis.set(hot, 'hello');
  await redis.set('x'.repeat(5000), 'v'.repeat(70_000));
  const load = setInterval(() => redis.pipeline(Array(40).fill(['get', hot])).exec(), 40);
  await shows('#headline', 'is carrying more than its share');
  await shows('#reasons', hotAsShown);
  await shows('#big', `${'x'.repeat(72)}…`);
  await shows('#rules tr:has-text("trial")', 'Has seen 1 command');

  await page.locator('#hot button.key').first().click();
  await shows('#place', `${hotAsShown} is a plain string`);
  assert.equal(await page.inputValue('#key'), hotAsShown);
  const node = await page.locator('#place dd .node').textContent();
  assert.equal(await page.textContent('#headline'), `${node} is carrying more than its share`);
  await page.getByLabel('Key', { exact: true }).fill('cart\\x3a1');
  await page.getByRole('button', { name: 'Look up', exact: true }).click();
  await shows('#place', 'cart:1 is a split hash of 16 parts');
  await shows('#place h3', '300 elements');
  assert.equal(await page.locator('#place .squares i').count(), 16);
  await shows('#place dt', 'Expires');
  await page.getByLabel('Key', { exact: true }).fill('nothing');
  await page.keyboard.press('Enter');
  await shows('#place', 'nothing is ');
  assert.doesNotMatch(await page.innerText('#place'), /Expires/i);
  await page.getByLabel('Key', { exact: true }).fill('cart:1');
  await page.keyboard.press('Enter');
  await shows('#place', 'cart:1 is a split hash');

  await page.setViewportSize({ width: 340, height: 700 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), 'the page fits a phone');
  assert.equal(await page.locator('main img').count(), 0);

  // The rule that the page offers takes the load off the node.
  await page.locator('#hot').getByRole('button', { name: 'Copy' }).first().click();
  await shows('#hot', 'Copied');
  const rule = await page.evaluate(() => navigator.clipboard.readText());
  fs.writeFileSync(config, fs.readFileSync(config, 'utf8').replace('\nrules:\n', () => `\nrules:\n${rule}\n`));
  await redis.call('KEYFAN', 'RELOAD');
  await shows('#rules tr:has-text("cache") [data-title="Hit rate"]', /9\d%|100%/);
  await shows('#reasons', 'Since the rules changed');
  await shows('#verdict[data-tone="good"]', 'node');
  clearInterval(load);

  await page.context().setOffline(true);
  await shows('#notice', 'keyfan does not answer');
  await page.context().setOffline(false);
  await shows('#link', 'Live');
}

async function main() {
  const browser = await launch();
  const redis = new Redis({ ...address, password, lazyConnect: true });
  const page = await browser.newPage({ permissions: ['clipboard-read', 'clipboard-write'] });
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (line) => {
    const isFault = ['error', 'warning'].includes(line.type()) && !/Failed to load resource/.test(line.text());
    if (isFault) faults.push(line.text());
  });
  page.on('request', (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
  try {
    await test(page, redis);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, await page.innerText('body'));
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
}

main();
