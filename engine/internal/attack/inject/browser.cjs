// @ts-check
// Loaded into each Node process of a step. The one that starts Chromium gives it
// a proxy, which delays or fails what a page's scripts fetch from loopback.
const childProcess = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');

const tripwire = process.env.PIPEPROOF_TRIPWIRE ?? '';
const delay = Number(process.env.PIPEPROOF_DELAY_MS ?? 0);
const status = Number(process.env.PIPEPROOF_STATUS ?? 0);
const outerProxy = new URL(process.env.http_proxy ?? 'http://127.0.0.1:3128');

/** @type {(host: string) => boolean} */
const isLoopback = (host) => /^(localhost|127\.|\[::1\])/.test(host);

/** @returns {boolean} whether this is the first time, in any process */
function trip() {
  try {
    fs.writeFileSync(tripwire, '', { flag: 'wx' });
    return true;
  } catch {
    return false;
  }
}

/** @type {http.RequestListener} */
function relay(request, response) {
  const url = new URL(request.url ?? '');
  const local = isLoopback(url.host);
  const fromScript = local && request.headers['sec-fetch-dest'] === 'empty';
  if (fromScript && trip() && status) {
    response.writeHead(status).end();
    return;
  }
  const route = local ? {} : { hostname: outerProxy.hostname, port: outerProxy.port, path: url.href };
  const onward = http.request(url, { ...route, method: request.method, headers: request.headers }, (answer) => {
    setTimeout(() => answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)), fromScript ? delay : 0);
  });
  request.pipe(onward.on('error', () => response.destroy()));
}

/** @type {(request: http.IncomingMessage, client: import('node:stream').Duplex) => void} */
function tunnel(request, client) {
  const target = request.url ?? '';
  const { hostname, port } = isLoopback(target) ? new URL(`tcp://${target}`) : outerProxy;
  const server = net.connect(Number(port), hostname.replace(/[[\]]/g, ''), () => {
    if (isLoopback(target)) client.write('HTTP/1.1 200 OK\r\n\r\n');
    else server.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n\r\n`);
    server.pipe(client).pipe(server);
  });
  server.on('error', () => client.destroy());
  client.on('error', () => server.destroy());
}

const spawn = childProcess.spawn;
let browsers = 0;
Object.assign(childProcess, {
  /** @type {(program: string, args?: unknown, ...rest: unknown[]) => unknown} */
  spawn(program, args, ...rest) {
    if (Array.isArray(args) && args.includes('--remote-debugging-pipe')) {
      // The port must be known now, and listening takes a turn of the event loop.
      const port = 20000 + ((process.pid * 16 + browsers++) % 12000);
      http.createServer(relay).on('connect', tunnel).on('connection', (socket) => socket.unref()).listen(port, '127.0.0.1').unref();
      args = [...args, `--proxy-server=http://127.0.0.1:${port}`, '--proxy-bypass-list=<-loopback>'];
    }
    return Reflect.apply(spawn, childProcess, [program, args, ...rest]);
  },
});
