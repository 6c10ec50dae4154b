// A Mocha reporter that writes a line of JSON for each test.
'use strict';

const { appendFileSync } = require('fs');

const stringify = JSON.stringify;

/** @param {object} entry */
function write(entry) {
  appendFileSync(__dirname + '/report', stringify(entry) + '\n');
}

/** @typedef {{ type?: string, file?: string, titlePath(): string[] }} Runnable */

/** @param {{ on(event: string, listener: (test: Runnable) => void): void }} runner */
module.exports = function Reporter(runner) {
  write({ event: 'start' });
  for (const [event, outcome] of [['pass', 'passed'], ['fail', 'failed'], ['pending', 'skipped']]) {
    runner.on(event, (test) => {
      write({ files: [test.file || ''], name: test.titlePath().join(' > '), outcome, fixture: test.type === 'hook' });
    });
  }
  runner.on('end', () => write({ event: 'end' }));
};
