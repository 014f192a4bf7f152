// Draws docs/guides/status.png. The arguments are PORT ADMIN_PORT of a proxy with the example rules, as from
// `./dev up`. It writes keys there, and uses them for a minute.
const { setTimeout: sleep } = require('node:timers/promises');
const Redis = require('ioredis');
const { launch } = require('./browser');
const { address, range } = require('./common');

const any = (count) => Math.floor(Math.random() * count);
const some = (count, command) => range(Math.round(count * (0.85 + 0.3 * Math.random()))).map(command);

async function main() {
  const redis = new Redis(address);
  await redis.hset('cart:1', Object.fromEntries(range(6000).map((i) => [`item${i}`, i])));
  await redis.mset('flags:checkout', 'on', 'banner:home', 'b'.repeat(300), 'product:8812', 'p'.repeat(400));

  const start = Date.now();
  const load = setInterval(() => {
    const rush = Math.min(Math.max((Date.now() - start - 25_000) / 10_000, 0), 1);
    redis.pipeline([
      ...some(100, () => ['set', `session:${any(20_000)}`, 's'.repeat(200), 'EX', 60]),
      ...some(30, () => ['hget', 'cart:1', `item${any(6000)}`]),
      ...some(50, () => ['get', 'flags:checkout']),
      ...some(25, () => ['get', 'banner:home']),
      ...some(20 * rush, () => ['incr', 'orders:next']),
      ...some(200 * rush, () => ['get', 'product:8812']),
    ]).exec();
  }, 100);

  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1240, height: 900 } });
  await sleep(60_000);
  await page.goto(`http://127.0.0.1:${process.argv[3]}/`);
  await page.locator('#hot table').waitFor();
  const { y, height } = await page.locator('section:has(#rules)').boundingBox();
  await page.screenshot({ path: 'docs/guides/status.png', fullPage: true, clip: { x: 0, y: 0, width: 1240, height: y + height + 13 } });

  clearInterval(load);
  await browser.close();
  await redis.quit();
}

main();
