// Shows the evidence that the address names: #runs/TARGET/FUZZER, #files/TARGET/FUZZER, #run/N, #defect/N,
// #other/N or #suggestions/all.
// Names and messages come from fuzzers, so they only ever become text nodes.
"use strict";

const { targets, fuzzers, metrics, runs, defects, others, suggestions, rules, coverage } =
  JSON.parse(document.getElementById("details").textContent);
const dialog = document.querySelector("dialog");
const ROWS_AT_ONCE = 200;
runs.forEach((run, index) => (run.index = index));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) node.append(child);
  return node;
}

const heading = (text) => element("h3", {}, text);
const quiet = (text) => element("p", { className: "quiet" }, text);
const link = (route, text) => element("a", { href: `#${route}` }, text);
const number = (value) => value?.toLocaleString("en", Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : {}) ?? "";
const valueOf = (metric, run) => {
  const value = metric.values[run.index];
  return number(metric.is_share && value !== null ? 100 * value : value);
};
const runLink = (run) => link(`run/${run.index}`, run.name);
const defectLink = (index) => link(`defect/${index}`, `${defects[index].label} ${defects[index].title}`);
const cellName = (run) => `${fuzzers[run.fuzzer]} on ${targets[run.target]}`;
const isCounted = (run) => run.left_out === null;
const outcome = (run) => [run.status, run.shut_out && "shut out", isCounted(run) ? "" : "not counted"].filter(Boolean).join(", ");

// The first `labels` columns hold words. Rows are made on demand, since there can be very many.
function table(labels, headings, items, cellsOf) {
  const row = (tag, cells) =>
    element("tr", {}, cells.map((cell, column) => element(tag, { className: column < labels ? "label" : "" }, cell)));
  const body = element("tbody", {});
  const more = element("button", {}, "Show more");
  more.onclick = () => {
    const shown = body.rows.length;
    body.append(...items.slice(shown, shown + ROWS_AT_ONCE).map((item) => row("td", cellsOf(item))));
    more.hidden = body.rows.length === items.length;
  };
  more.onclick();
  return element("div", { className: "scroll" }, element("table", {}, element("thead", {}, row("th", headings)), body), more);
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return element("dl", {}, known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

function showRuns(target, fuzzer) {
  const matches = (wanted, index) => wanted === "all" || Number(wanted) === index;
  const chosen = runs.filter((run) => matches(target, run.target) && matches(fuzzer, run.fuzzer));
  const counted = chosen.filter(isCounted);
  const hits = new Map();
  for (const [defect] of counted.flatMap((run) => run.finds)) hits.set(defect, (hits.get(defect) ?? 0) + 1);
  const found = table(2, ["Defect", "Location", "Runs"], [...hits].sort((a, b) => a[0] - b[0]), ([defect, count]) => [
    defectLink(defect),
    defects[defect].location,
    number(count),
  ]);
  const shown = metrics.filter((metric) => chosen.some((run) => metric.values[run.index] !== null));
  return [
    `${fuzzers[fuzzer] ?? "All fuzzers"} on ${targets[target] ?? "all targets"}`,
    quiet(`${number(counted.length)} of ${number(chosen.length)} counted.`),
    hasCoverage(target, fuzzer) ? element("p", {}, link(`files/${target}/${fuzzer}`, "The files that they reach")) : [],
    defects ? [heading("Defects in the counted runs"), hits.size ? found : quiet("None.")] : [],
    heading("Runs"),
    table(2, ["Run", "Outcome", ...shown.map((metric) => metric.title)], chosen, (run) => [
      runLink(run),
      outcome(run),
      ...shown.map((metric) => valueOf(metric, run)),
    ]),
  ];
}

function hasCoverage(target, fuzzer) {
  const measured = coverage[target]?.fuzzers ?? [];
  return fuzzer === "all" ? measured.length > 0 : measured.includes(Number(fuzzer));
}

// [3, 4, 5, 9] gives "3–5, 9".
function ranges(lines) {
  const spans = [];
  for (const line of lines) {
    if (spans.at(-1)?.[1] === line - 1) spans.at(-1)[1] = line;
    else spans.push([line, line]);
  }
  return spans.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}

function filesOfAllFuzzers(target) {
  const { fuzzers: measured, files } = coverage[target];
  const most = (file) => Math.max(...file.reach.map((reach) => reach.lines));
  const names = measured.map((fuzzer) => link(`files/${target}/${fuzzer}`, fuzzers[fuzzer]));
  return table(1, ["File", "Lines", ...names], [...files].sort((a, b) => most(b) - most(a)), (file) => [
    file.path,
    number(file.lines),
    ...file.reach.map((reach) => number(reach.lines)),
  ]);
}

function filesOfOneFuzzer(target, fuzzer) {
  const { fuzzers: measured, files } = coverage[target];
  const rows = files.map((file) => ({ file, reach: file.reach[measured.indexOf(Number(fuzzer))] }));
  rows.sort((a, b) => b.reach.lines - a.reach.lines);
  const gained = table(1, ["File", "Lines", "At start-up", "Lines gained", "Branches", "Branches gained"], rows, ({ file, reach }) => [
    file.path,
    ...[file.lines, reach.startup, reach.lines].map(number),
    ...(file.branches === null ? ["n/a", "n/a"] : [file.branches, reach.branches].map(number)),
  ]);
  if (measured.length < 2) return [gained];
  const alone = rows.filter(({ reach }) => reach.alone.length).map(({ file, reach }) => [file.path, ranges(reach.alone)]);
  return [gained, heading("Lines that no other fuzzer reaches"), alone.length ? facts(alone) : quiet("None.")];
}

function showFiles(target, fuzzer) {
  if (!hasCoverage(target, fuzzer)) return null;
  const { untouched } = coverage[target];
  const rest = untouched ? ` Files in which no fuzzer gained anything are not listed (${number(untouched)}).` : "";
  return [
    `The files of ${targets[target]}, as ${fuzzer === "all" ? "each fuzzer" : fuzzers[fuzzer]} reaches them`,
    quiet(`The lines that a fuzzer's counted runs gained together.${rest}`),
    element("p", {}, link(`runs/${target}/${fuzzer}`, "The runs")),
    fuzzer === "all" ? filesOfAllFuzzers(target) : filesOfOneFuzzer(target, fuzzer),
  ];
}

function showRun(index) {
  const run = runs[index];
  if (!run) return null;
  const found = table(2, ["Defect", "Location", "Occurrences", "First at second"], run.finds, ([defect, count, first]) => [
    defectLink(defect),
    defects[defect].location,
    number(count),
    number(first),
  ]);
  return [
    run.name,
    facts([
      ["Run of", link(`runs/${run.target}/${run.fuzzer}`, cellName(run))],
      ["Outcome", outcome(run)],
      ["Not counted since", run.left_out],
      ["Shut out", run.shut_out],
      ...run.problems.map((problem) => ["Problem", problem]),
      ...metrics.map((metric) => [metric.title, valueOf(metric, run)]),
    ]),
    defects ? [heading("Defects"), run.finds.length ? found : quiet("None.")] : [],
  ];
}

function command({ curl, truncated }) {
  const text = element("pre", { className: "curl" }, curl);
  const copy = element("button", {}, "Copy");
  // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
  copy.onclick = () => {
    getSelection().selectAllChildren(text);
    if (document.execCommand("copy")) copy.textContent = "Copied";
  };
  return [text, copy, truncated ? " The request was longer than what is kept of it." : ""];
}

function reproduction(defect) {
  const advice = `Start the service with "wafp target ${defect.service}", fill in the first lines, and paste this into a shell.`;
  return [heading("Reproduction"), quiet(advice), ...command({ curl: defect.script })];
}

function stackOf(fault) {
  const lines = fault.stack.map(([line, standsOut]) => element(standsOut ? "b" : "span", { className: standsOut ? "" : "quiet" }, `${line}\n`));
  return lines.length ? [heading("Stack trace"), element("pre", { className: "stack" }, lines)] : [];
}

function showOtherFault(index) {
  const fault = others[index];
  if (!fault) return null;
  const errors = runs.flatMap((run) => run.other_errors.filter(([found]) => found === Number(index)).map((error) => [run, ...error.slice(1)]));
  return [
    fault.title,
    facts([["Service", fault.service], ["Location", fault.location], ["Id", fault.id]]),
    quiet("These errors are no defect. If the fuzzer did cause them, put this into defects.toml:"),
    element("pre", {}, `[defects.${fault.id}]\ncount = true`),
    stackOf(fault),
    heading("Runs that show it"),
    table(2, ["Run", "Reason", "Times"], errors, ([run, reason, count]) => [runLink(run), reason, number(count)]),
  ];
}

function showDefect(index) {
  const defect = defects?.[index];
  if (!defect) return null;
  const findOf = (run) => run.finds.find(([found]) => found === Number(index));
  const finders = runs.filter(findOf);
  const cells = new Map(finders.map((run) => [`${run.target}/${run.fuzzer}`, { run, hits: 0, counted: 0 }]));
  for (const run of runs.filter(isCounted)) {
    const cell = cells.get(`${run.target}/${run.fuzzer}`);
    if (cell) Object.assign(cell, { hits: cell.hits + Boolean(findOf(run)), counted: cell.counted + 1 });
  }
  const isDoubtful = suggestions.some((suggestion) => suggestion.defects.includes(Number(index)));
  return [
    `${defect.label} ${defect.title}`,
    facts([
      ["Service", defect.service],
      ["Location", defect.location],
      ["Why it is one", defect.why],
      ["Evidence", { sentry: "Sentry events", log: "The log", response: "Answers only" }[defect.source]],
      ["Id", defect.id],
      ["Replay", defect.confirmation],
      ["Upstream", defect.link ? element("a", { href: defect.link, rel: "noreferrer" }, defect.state ?? defect.link) : defect.state],
      ["Bug report", defect.bug_report && element("code", {}, defect.bug_report)],
      ["Doubt", isDoubtful && link("suggestions/all", "A merge or a split is suggested")],
    ]),
    defect.script ? reproduction(defect) : [],
    stackOf(defect),
    heading("Requests that fuzzers sent"),
    quiet(defect.requests.length ? "Put in your target's address, and its credentials where it says [Filtered]." : "No run kept one."),
    defect.requests.flatMap(command),
    heading("Who finds it"),
    table(1, ["Fuzzer and target", "Counted runs"], [...cells], ([route, cell]) => [
      link(`runs/${route}`, cellName(cell.run)),
      `${cell.hits} of ${cell.counted}`,
    ]),
    heading("Runs that show it"),
    table(2, ["Run", "Outcome", "Occurrences", "First at second"], finders, (run) => [
      runLink(run),
      outcome(run),
      ...findOf(run).slice(1).map(number),
    ]),
  ];
}

const views = new Map([["runs", showRuns], ["files", showFiles], ["run", showRun], ["defect", showDefect], ["other", showOtherFault]]);

function route() {
  // A link to a folded section unfolds it.
  const section = document.getElementById(location.hash.slice(1))?.closest(".rest");
  if (section) {
    section.open = true;
    section.scrollIntoView();
  }
  const [name, ...indexes] = location.hash.slice(1).split("/");
  const view = indexes.length ? views.get(name)?.(...indexes) : null;
  if (!view) return dialog.close();
  const [title, ...parts] = view;
  const buttons = [
    element("button", { onclick: () => history.back(), disabled: history.length < 2 }, "Back"),
    element("button", { onclick: () => dialog.close() }, "Close"),
  ];
  dialog.replaceChildren(element("div", {}, element("div", { className: "buttons" }, buttons), element("h2", {}, title), ...parts));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

// A click beside the dialog's content is a click on its backdrop.
dialog.addEventListener("click", (event) => {
  if (event.target === dialog) dialog.close();
});
dialog.addEventListener("close", () => {
  if (!dialog.open && location.hash.includes("/")) history.pushState(null, "", location.href.split("#")[0]);
});
addEventListener("hashchange", route);
addEventListener("DOMContentLoaded", route);
