// Headless Chromium, for the status page. CHROMIUM names the program; by default it is found on PATH.
const { execFileSync } = require('node:child_process');
const { chromium } = require('playwright-core');

exports.launch = () =>
  chromium.launch({
    executablePath:
      process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium || command -v chromium-browser'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic'],
  });
