// Plays the embedded algorithm file on the drawn topology. Names reach the page only as textContent.
'use strict';

const MOST_ROWS = 400;
const MOST_CHUNKS_IN_ROW = 48;

const element = (id) => document.getElementById(id);
const algorithm = JSON.parse(element('algorithm').textContent);
const { nodes, links, limits = [], unit_gb_per_s: unit } = algorithm.topology;
const positions = new Map(nodes.map((node, position) => [node.name, position]));
const keyOf = ([from, to]) => `${positions.get(from)},${positions.get(to)}`;

// Links by their two ends, each with the limits that it counts towards.
const wires = new Map();
for (const link of links) {
  const pairs = link.between ? [link.between, [...link.between].reverse()] : [[link.from, link.to]];
  for (const pair of pairs)
    wires.set(keyOf(pair), { name: pair.join(' → '), rate: link.gb_per_s, limits: [] });
}
for (const limit of limits) {
  const shared = { name: `limit ${limit.name}`, rate: limit.gb_per_s };
  for (const pair of limit.links) wires.get(keyOf(pair)).limits.push(shared);
}
const drawn = [...document.querySelectorAll('.link')].map((path) => ({
  path,
  wire: wires.get(path.dataset.ends),
  colour: path.getAttribute('stroke'),
}));

// In a list of blocks, each is cut into the fewest equal chunks that are no larger than those of the
// largest. `chunkBytes` is by chunk id.
const { blocks = [] } = algorithm.collective;
const largest = blocks.reduce((most, block) => Math.max(most, block.bytes), 0);
const chunkBytes = blocks.flatMap(({ bytes }) => {
  const count = Number((BigInt(bytes) * BigInt(algorithm.chunks) - 1n) / BigInt(largest)) + 1;
  return Array(count).fill(bytes / count);
});

function sizeOf(bytes) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(bytes) / 10)));
  return Number((bytes / 1024 ** power).toPrecision(3)) + ['', 'K', 'M', 'G', 'T'][power];
}

// What the chunks put on a link or limit, and what it has room for.
function measure(chunks, rounds, rate) {
  const room = (rounds * rate) / unit;
  if (!blocks.length) return [chunks.length, Math.floor(room + 1e-9)];
  const bytes = chunks.reduce((sum, label) => sum + chunkBytes[Number(label)], 0);
  return [bytes, (room * largest) / algorithm.chunks];
}

// For each link and limit, the chunks that cross it in those steps.
function crossings(steps, onlyChunk) {
  const crossed = new Map();
  const note = (resource, label) => {
    if (!crossed.has(resource)) crossed.set(resource, []);
    crossed.get(resource).push(label);
  };
  for (const step of steps)
    for (const [mark, sends] of [['', step.copy], ['+', step.reduce]])
      for (const send of sends || []) {
        if (onlyChunk !== null && send[0] !== onlyChunk) continue;
        for (let hop = 2; hop < send.length; hop++) {
          const wire = wires.get(`${send[hop - 1]},${send[hop]}`);
          for (const resource of [wire, ...wire.limits]) note(resource, mark + send[0]);
        }
      }
  return crossed;
}

// diagram.c colours links by the same rule.
const colourOf = (share) => `rgb(${150 - 140 * share},${210 - 140 * share},${240 - 80 * share})`;

function fillTable(rows) {
  const body = element('crossings').tBodies[0];
  const addRow = (...cells) => {
    const row = body.insertRow();
    for (const text of cells) row.insertCell().textContent = text;
  };
  body.replaceChildren();
  for (const { resource, chunks, load } of rows.slice(0, MOST_ROWS)) {
    const more = chunks.length > MOST_CHUNKS_IN_ROW ? ' …' : '';
    addRow(resource.name, load, chunks.slice(0, MOST_CHUNKS_IN_ROW).join(' ') + more);
  }
  if (rows.length > MOST_ROWS) addRow(`and ${rows.length - MOST_ROWS} that are no busier`);
}

function showTotals() {
  for (const { path, colour } of drawn) {
    path.setAttribute('stroke', colour);
    path.removeAttribute('opacity');
  }
  element('caption').textContent = `all ${algorithm.steps.length} steps together`;
}

// `number` is null for all steps, and `onlyChunk` null for all chunks.
function showCrossings(number, onlyChunk) {
  const steps = number === null ? algorithm.steps : [algorithm.steps[number]];
  const rounds = steps.reduce((sum, step) => sum + step.rounds, 0);
  const rows = [...crossings(steps, onlyChunk)].map(([resource, chunks]) => {
    const [amount, capacity] = measure(chunks, rounds, resource.rate);
    const load = [amount, capacity].map(blocks.length ? sizeOf : String).join('\u00a0of\u00a0');
    return { resource, chunks, load, share: onlyChunk === null ? amount / capacity : 1 };
  });
  const shares = new Map(rows.map((row) => [row.resource, row.share]));
  for (const { path, wire } of drawn) {
    path.setAttribute('stroke', shares.has(wire) ? colourOf(shares.get(wire)) : '#ccc');
    path.setAttribute('opacity', shares.has(wire) ? 1 : 0.4);
  }
  fillTable(rows.sort((a, b) => b.share - a.share));
  const when = number === null ? 'all steps' : `step ${number}: ${rounds} round${rounds > 1 ? 's' : ''}`;
  element('caption').textContent = when + (onlyChunk === null ? '' : `, chunk ${onlyChunk}`);
}

function show() {
  const number = element('whole').checked ? null : element('step').valueAsNumber;
  const onlyChunk = element('chunk').value === '' ? null : element('chunk').valueAsNumber;
  const isTotal = number === null && onlyChunk === null;
  element('totals').hidden = !isTotal;
  element('crossings').hidden = isTotal;
  if (isTotal) showTotals();
  else showCrossings(number, onlyChunk);
}

element('step').addEventListener('input', () => {
  element('whole').checked = false;
  show();
});
element('whole').addEventListener('change', show);
element('chunk').addEventListener('input', show);
document.forms[0].addEventListener('submit', (event) => event.preventDefault());
const picture = document.querySelector('.player > svg');
picture.addEventListener('click', () => picture.classList.toggle('enlarged'));

// A link to page.html#step=3&chunk=0 opens there.
const asked = new URLSearchParams(location.hash.slice(1));
element('whole').checked = !asked.has('step');
element('step').value = asked.get('step') || 0;
element('chunk').value = asked.get('chunk') || '';
show();
