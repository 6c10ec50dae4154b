// A node:test reporter that writes a line of JSON for each test.
'use strict';

const { appendFileSync } = require('fs');
const { Transform } = require('stream');
const { fileURLToPath } = require('url');

const stringify = JSON.stringify;

/** @param {object} entry */
function write(entry) {
  appendFileSync(__dirname + '/report', stringify(entry) + '\n');
}

/**
 * @typedef {{ name: string, nesting: number, file?: string, line?: number, skip?: unknown, todo?: unknown,
 *   details?: { type?: string, error?: { failureType?: string } } }} Test
 */

/** The names of the suites and tests that have started, from the outermost. @type {string[]} */
const names = [];

/**
 * @param {string} type
 * @param {Test} test
 */
function record(type, test) {
  if (type === 'test:start') {
    names.splice(test.nesting, names.length, test.name);
  }
  if (type !== 'test:pass' && type !== 'test:fail') {
    return;
  }
  const failed = type === 'test:fail';
  const failedByItself = failed && test.details?.error?.failureType !== 'subtestsFailed';
  const isSuite = test.details?.type === 'suite';
  if (isSuite && !failedByItself) {
    return;
  }
  const file = test.file?.startsWith('file:') ? fileURLToPath(test.file) : test.file || '';
  // A file that declares no test, or cannot be loaded, is reported under its own name.
  const isFile = test.nesting === 0 && /\.[cm]?[jt]sx?$/.test(test.name) && file.endsWith(test.name);
  if (isFile && failed) {
    write({ event: 'unloaded', files: [file], name: test.name });
    return;
  }
  const isSkipped = (test.skip ?? test.todo ?? false) !== false;
  const outcome = isSkipped ? 'skipped' : failed ? 'failed' : 'passed';
  if (!isFile) {
    const name = [...names.slice(0, test.nesting), test.name].join(' > ');
    write({ files: [file], name, line: test.line, outcome, fixture: isSuite });
  }
}

module.exports = class Reporter extends Transform {
  constructor() {
    super({
      writableObjectMode: true,
      transform(event, _, done) {
        record(event.type, event.data);
        done();
      },
    });
    write({ event: 'start' });
    process.on('exit', () => write({ event: 'end' }));
  }
};
