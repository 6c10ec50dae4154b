// Keeps a page up to date, and adds a few conveniences. Every page works without it.

/**
 * Makes a node like its newer copy, in place, so that focus, scrolling and typing survive.
 * @param {Element} shown
 * @param {Element} fresh
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.matches('[data-touched]')) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  let old = shown.firstChild;
  for (const next of [...fresh.childNodes]) {
    const id = next instanceof Element ? next.id : '';
    const moved = id && document.getElementById(id);
    const match = id ? moved && moved.parentNode === shown && moved : !(old instanceof Element && old.id) && old;
    if (!match || match.nodeName !== next.nodeName) {
      shown.insertBefore(next, old);
      continue;
    }
    // What stood before the match is gone, or comes again further down.
    while (old && old !== match) old = removeAndGoOn(old);
    if (match instanceof Element && next instanceof Element) patch(match, next);
    else if (match.nodeValue !== next.nodeValue) match.nodeValue = next.nodeValue;
    old = match.nextSibling;
  }
  while (old) old = removeAndGoOn(old);
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} the node after it
 */
function removeAndGoOn(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

/** @param {() => void} change runs while feeds that are scrolled to their end stay there */
function following(change) {
  const feeds = () => [...document.querySelectorAll('[data-follow]')];
  const beingRead = feeds().filter((feed) => feed.scrollHeight - feed.scrollTop - feed.clientHeight > 8);
  change();
  for (const feed of feeds()) if (!beingRead.includes(feed)) feed.scrollTop = feed.scrollHeight;
}

/** @param {HTMLElement} main */
async function refresh(main) {
  const reply = await fetch(location.href, { headers: { Accept: 'text/html' }, redirect: 'manual' });
  if (reply.status >= 500) throw new Error(reply.statusText);
  // The session has ended, or access to this page has.
  if (!reply.ok) return location.reload();
  const page = new DOMParser().parseFromString(await reply.text(), 'text/html');
  const fresh = page.getElementById('main');
  if (fresh) following(() => patch(main, fresh));
  document.title = page.title;
}

/** @param {HTMLElement} main */
async function keepFresh(main) {
  while (main.dataset.refresh) {
    await new Promise((wake) => setTimeout(wake, Number(main.dataset.refresh)));
    if (document.hidden) continue;
    const failed = await refresh(main).then(() => false, () => true);
    document.getElementById('offline')?.toggleAttribute('hidden', !failed);
  }
}

/** @param {HTMLElement} button shows one more of its trial's actions with each press */
function step(button) {
  const trial = button.closest('.trial');
  const actions = [...(trial?.querySelectorAll('.action') ?? [])];
  const next = Math.max(0, actions.findIndex((action) => action.hasAttribute('hidden')));
  actions.forEach((action, i) => {
    action.toggleAttribute('hidden', i > next);
    action.toggleAttribute('open', i === next);
  });
  trial?.setAttribute('data-touched', '');
  button.textContent = next + 1 < actions.length ? `Next action (${next + 1} of ${actions.length})` : 'Replay again';
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = button.previousElementSibling;
  if (!text) return;
  getSelection()?.selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent ?? '');
    button.textContent = 'Copied';
  } catch {
    button.textContent = 'Selected'; // a page without HTTPS has no clipboard
  }
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.addEventListener('click', ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.matches('[data-copy]')) copy(target);
  if (target.matches('[data-step]')) step(target);
});
document.addEventListener('submit', ({ submitter }) => submitter?.setAttribute('aria-busy', 'true'));
window.addEventListener('pageshow', () => document.querySelectorAll('[aria-busy]').forEach((button) => button.removeAttribute('aria-busy')));
// A page that Back restores keeps what was typed, although its list is for the filter that it was loaded with.
window.addEventListener('pageshow', ({ persisted }) => {
  for (const form of document.forms) if (persisted && form.role === 'search') form.reset();
});
window.addEventListener('hashchange', openTarget);

openTarget();
for (const feed of document.querySelectorAll('[data-follow]')) feed.scrollTop = feed.scrollHeight;
const handoff = document.querySelector('form[data-submit]');
if (handoff instanceof HTMLFormElement) handoff.submit();
const main = document.getElementById('main');
if (main) keepFresh(main);
