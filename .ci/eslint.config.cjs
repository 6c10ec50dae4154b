const { configs } = require('../.tools/node_modules/@eslint/js');

const globals = Object.fromEntries(['__dirname', 'process', 'setTimeout', 'URL'].map((name) => [name, 'readonly']));

// The dashboard's script runs in a browser, whose names tsc checks.
module.exports = [configs.recommended, { languageOptions: { globals } }, { files: ['**/*.mjs'], rules: { 'no-undef': 'off' } }];
