// @ts-check
// Puts the tests that one file gave to Jest in the order that plan.json asks for.
const { createHash } = require('crypto');
const fs = require('fs');

/** @typedef {{name: string, children?: Entry[]}} Entry a describe block or a test */
/** @type {{reverse: boolean, seed: number, only: string[] | null}} */
const plan = JSON.parse(fs.readFileSync(`${__dirname}/plan.json`, 'utf8'));

/** @type {(entry: Entry) => string} */
const shuffled = (entry) => createHash('sha256').update(`${plan.seed} ${entry.name}`).digest('hex');

/** @type {(block: Entry, id: string) => string[]} returns the ids of the tests that are left */
function arrange(block, id) {
  if (!block.children) return plan.only && !plan.only.includes(id) ? [] : [id];
  if (plan.reverse) block.children.reverse();
  else if (plan.seed) block.children.sort((a, b) => shuffled(a).localeCompare(shuffled(b)));
  const ids = block.children.map((child) => arrange(child, `${id} › ${child.name}`));
  block.children = block.children.filter((_, i) => ids[i].length > 0);
  return ids.flat();
}

/** @type {(global: Record<symbol, {rootDescribeBlock: Entry}>, file: string) => void} */
module.exports = (global, file) => {
  const state = Object.getOwnPropertySymbols(global).find((symbol) => symbol.description === 'JEST_STATE_SYMBOL');
  if (state) fs.appendFileSync(`${__dirname}/ran`, arrange(global[state].rootDescribeBlock, file).map((id) => `${id}\n`).join(''));
};
