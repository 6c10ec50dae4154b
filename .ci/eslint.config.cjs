const { configs } = require('../.tools/node_modules/@eslint/js');

const globals = Object.fromEntries(['__dirname', 'process', 'setTimeout', 'URL'].map((name) => [name, 'readonly']));

module.exports = [configs.recommended, { languageOptions: { globals } }];
