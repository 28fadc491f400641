// @ts-check
/// <reference lib="dom" />
// The matrix of families by target, its filters, and the forms behind a cell. Names only ever become text nodes.

/**
 * @typedef {object} Matrix
 * @property {boolean} showsLeast Whether a cell shows the least evidence among its passes, and not the furthest.
 * @property {string[]} toolchains
 * @property {string[]} targets
 * @property {string[]} verdicts
 * @property {string[]} stages
 * @property {[string, [string, number[]][]][]} families Each form has five numbers for each of its counts.
 */

/** @typedef {{form: string, toolchain: number, target: number, verdict: string, stage: string, cases: number}} Count */

const matrix = /** @type {{MATRIX: Matrix}} */ (/** @type {unknown} */ (globalThis)).MATRIX;
const query = /** @type {HTMLInputElement} */ (document.getElementById("query"));
const verdict = /** @type {HTMLSelectElement} */ (document.getElementById("verdict"));
const cells = /** @type {HTMLTableElement} */ (document.getElementById("cells"));
const forms = /** @type {HTMLElement} */ (document.getElementById("forms"));

const MOST_FORMS = 200;

/** The stage that a pass reached, its letter and its word, furthest first. */
const EVIDENCE = [
  ["hardware", "G", "run on a GPU"],
  ["emulator", "E", "emulated"],
  ["ptxas", "A", "assembled"],
  ["llc", "C", "compiled"],
];

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} key
 * @returns {Map<K, T[]>}
 */
function groupBy(items, key) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(key(item));
    if (group) group.push(item);
    else groups.set(key(item), [item]);
  }
  return groups;
}

/**
 * The counts of a family that the filters let through. A query is a family or its dotted prefix with any
 * dimensions, as on the command line; any other word is looked for in the names of forms.
 * @param {string} family
 * @param {[string, number[]][]} all
 * @returns {Count[]}
 */
function select(family, all) {
  const terms = query.value.split(/[:,]/).map((term) => term.trim()).filter(Boolean);
  /** @type {(term: string, name: string) => boolean} */
  const names = (term, name) => name === term || name.startsWith(term + ".");
  /** @type {(term: string) => boolean} */
  const isFamily = (term) => matrix.families.some(([name]) => names(term, name));
  if (terms.filter(isFamily).some((term) => !names(term, family))) return [];
  const targets = terms.filter((term) => term.startsWith("target=")).map((term) => term.slice("target=".length));
  const rest = terms.filter((term) => !isFamily(term) && !term.startsWith("target="));
  const counts = [];
  for (const [form, numbers] of all) {
    if (!rest.every((term) => term.includes("=") ? form.split(",").includes(term) : form.includes(term))) continue;
    for (let i = 0; i < numbers.length; i += 5) {
      const [toolchain, target, standing, stage, cases] = numbers.slice(i, i + 5);
      if (verdict.value && matrix.verdicts[standing] !== verdict.value) continue;
      if (targets.length && !targets.includes(matrix.targets[target])) continue;
      counts.push({ form, toolchain, target, verdict: matrix.verdicts[standing], stage: matrix.stages[stage] ?? "", cases });
    }
  }
  return counts;
}

/**
 * @param {Count[]} counts
 * @returns {string} Such as "12 pass (emulated), 3 refused by llc".
 */
function describe(counts) {
  /** @type {(count: Count) => string} */
  const label = ({ verdict, stage }) => {
    if (verdict === "pass") return `pass (${EVIDENCE.find(([name]) => name === stage)?.[2] ?? stage})`;
    return stage ? `${verdict} ${verdict === "refused" ? "by" : "at"} ${stage}` : verdict;
  };
  const groups = [...groupBy(counts, label)];
  return groups.map(([text, group]) => `${group.reduce((sum, count) => sum + count.cases, 0)} ${text}`).join(", ");
}

/**
 * @param {Count[]} counts
 * @returns {[string, string]} A cell's symbol and its class.
 */
function symbol(counts) {
  /** @type {(name: string) => boolean} */
  const has = (name) => counts.some((count) => count.verdict === name);
  const stages = matrix.showsLeast ? [...EVIDENCE].reverse() : EVIDENCE;
  const reached = stages.find(([stage]) => counts.some((count) => count.verdict === "pass" && count.stage === stage));
  const letter = reached?.[1] ?? (has("refused") ? "r" : "");
  if (has("finding")) return [letter + "✗", "finding"];
  if (has("inconclusive")) return [letter + "?", "open"];
  if (has("not-run")) return [letter + "∅", "open"];
  return letter ? [letter, reached ? `pass ${reached[0]}` : "refused"] : ["–", "unsupported"];
}

/**
 * @param {string} title
 * @param {Count[]} counts
 */
function showForms(title, counts) {
  const groups = [...groupBy(counts, (count) => count.form)];
  /** @type {(group: Count[]) => number} */
  const urgency = (group) => Number(group.some((count) => count.verdict === "finding"));
  groups.sort(([, a], [, b]) => urgency(b) - urgency(a));
  const rows = groups.slice(0, MOST_FORMS).map(([form, group]) => {
    const [text, className] = symbol(group);
    const name = element("td", "", element("code", "", form));
    return element("tr", "", element("td", `symbol ${className}`, text), name, element("td", "", describe(group)));
  });
  const more = groups.length > MOST_FORMS ? `The first ${MOST_FORMS} of ${groups.length} forms; a query narrows them.` : "";
  forms.replaceChildren(element("h3", "", title), element("p", "meta", more), element("table", "list", ...rows));
}

/**
 * @param {string} text
 * @param {string} title
 * @param {Count[]} counts
 * @returns {HTMLElement}
 */
function button(text, title, counts) {
  const node = element("button", "", text);
  node.title = `${title}: ${describe(counts)}`;
  node.setAttribute("aria-label", node.title);
  node.addEventListener("click", () => {
    showForms(title, counts);
    forms.firstElementChild?.scrollIntoView({ block: "center" });
  });
  return node;
}

function render() {
  const head = matrix.targets.map((target) => element("th", "target", element("span", "", target)));
  const rows = [];
  for (const [family, all] of matrix.families) {
    const byToolchain = [...groupBy(select(family, all), (count) => count.toolchain)].sort(([a], [b]) => b - a);
    for (const [i, [toolchain, counts]] of byToolchain.entries()) {
      const [title, byTarget] = [`${family} on ${matrix.toolchains[toolchain]}`, groupBy(counts, (count) => count.target)];
      const row = element("tr", i ? "" : "first", element("th", "family", i ? "" : family));
      row.append(element("th", "toolchain", button(matrix.toolchains[toolchain], title, counts)));
      for (const [target, name] of matrix.targets.entries()) {
        const own = byTarget.get(target);
        const [text, className] = own ? symbol(own) : ["", ""];
        row.append(element("td", `symbol ${className}`, own ? button(text, `${title}, ${name}`, own) : ""));
      }
      rows.push(row);
    }
  }
  const heading = element("thead", "", element("tr", "", element("th", "family"), element("th", ""), ...head));
  cells.replaceChildren(heading, element("tbody", "", ...rows));
  forms.replaceChildren(rows.length ? "" : "No case matches.");
}

// A link can carry the filters, and open the first row.
const wanted = new URLSearchParams(location.search);
query.value = wanted.get("query") ?? "";
verdict.value = wanted.get("verdict") ?? "";
query.addEventListener("input", render);
verdict.addEventListener("change", render);
query.form?.addEventListener("submit", (event) => event.preventDefault());
render();
if (wanted.has("open")) cells.querySelector("button")?.click();
