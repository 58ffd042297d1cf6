// Node loads this before the service. It asks V8 which code has run, and appends the lines that
// are new to a shared file as lcov. A record's test name is a Unix time in milliseconds.
"use strict";

const fs = require("fs");
const inspector = require("inspector");
const path = require("path");
const { fileURLToPath } = require("url");

const INTERVAL_MS = 1000;
const FOLDER = process.env.WAFP_COVERAGE_DIR;
if (!FOLDER) return;
const HEARTBEAT = path.join(FOLDER, `${require("crypto").randomBytes(8).toString("hex")}.alive`);
// A line with nothing but blanks and comments, or a block comment that begins a line.
const NO_CODE = /^[ \t]*(?:\/\*[^]*?\*\/[ \t]*)*(?:\/\/.*)?|^#!.*/gm;

// Each entry of `own` is a file or a folder, or else an installed package.
const roots = process.env.WAFP_COVERAGE_OWN.split(":").flatMap((name) => {
  const packages = ["node_modules", path.join(process.execPath, "../../lib/node_modules")];
  const places = [name, `${name}.js`, ...packages.map((folder) => path.join(folder, name))];
  const found = places.find((place) => fs.existsSync(place));
  return found ? [fs.realpathSync(found)] : [];
});

function isOwn(file) {
  const isBelow = (root) =>
    file.startsWith(`${root}/`) && !file.slice(root.length).includes("/node_modules/");
  return roots.some((root) => file === root || (isBelow(root) && /\.[cm]?js$/.test(file)));
}

function scriptsIn(place) {
  if (!fs.statSync(place).isDirectory()) return [place];
  return fs.readdirSync(place, { withFileTypes: true }).flatMap((entry) => {
    const child = path.join(place, entry.name);
    if (entry.name === "node_modules" || entry.name.startsWith(".")) return [];
    if (entry.isDirectory()) return scriptsIn(child);
    return entry.isFile() && isOwn(child) ? [child] : [];
  });
}

// The lines of a file that hold code, each with the offsets of its first and past its last letter.
function linesOf(text) {
  const code = text.replace(NO_CODE, (comment) => comment.replace(/[^\n]/g, " "));
  const lines = [];
  let offset = 0;
  code.split("\n").forEach((line, index) => {
    const end = offset + line.trimEnd().length;
    const start = end - line.trim().length;
    if (start < end) lines.push({ number: index + 1, start, end });
    offset += line.length + 1;
  });
  return lines;
}

function record(time, file, lines, count) {
  const entries = lines.map((line) => `DA:${line.number},${count}\n`);
  return `TN:${time}\nSF:${file}\n${entries.join("")}end_of_record\n`;
}

class Script {
  constructor(file, loadedLength) {
    const text = fs.readFileSync(file, "utf8");
    // Whether V8 was given a byte order mark depends on how the file was loaded.
    const loaded = loadedLength < text.length ? text.replace(/^\uFEFF/, "") : text;
    if (loadedLength !== loaded.length) throw new Error(`${file} was changed as it was loaded`);
    this.file = file;
    this.missed = linesOf(loaded);
    this.ran = new Uint8Array(loaded.length);
    this.functions = new Map();
  }

  // Returns the lines that ran for the first time. V8's counts are those since the last sample.
  add(functions) {
    // V8 may leave out a function that did not run, which is then no part of the code around it.
    const ranges = new Map(this.functions);
    const blocks = [];
    for (const { ranges: [whole, ...inner] } of functions) {
      const key = `${whole.startOffset}-${whole.endOffset}`;
      this.functions.set(key, { ...whole, count: 0 });
      ranges.set(key, whole);
      blocks.push(...inner);
    }
    // Ranges nest, and the innermost one decides.
    const outerFirst = (a, b) => a.startOffset - b.startOffset || b.endOffset - a.endOffset;
    this.ran.fill(0);
    for (const range of [...blocks, ...ranges.values()].sort(outerFirst)) {
      this.ran.fill(range.count > 0 ? 1 : 0, range.startOffset, range.endOffset);
    }
    const hasRun = (line) => this.ran.subarray(line.start, line.end).includes(1);
    const gained = this.missed.filter(hasRun);
    this.missed = this.missed.filter((line) => !hasRun(line));
    return gained;
  }
}

const session = new inspector.Session();
const scripts = new Map();

// Within the process, the inspector answers at once.
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => {
    answer = { error, result };
  });
  if (answer.error) throw answer.error;
  return answer.result;
}

// The totals, which include the files that are never loaded.
function allLines() {
  const files = roots.flatMap(scriptsIn);
  return files.map((file) => record(0, file, linesOf(fs.readFileSync(file, "utf8")), 0)).join("");
}

// Afterwards, the heartbeat's time is one before which every hit has been written.
function sample() {
  const began = new Date();
  let lcov = "";
  for (const { scriptId, url, functions } of ask("Profiler.takePreciseCoverage").result) {
    if (!scripts.has(scriptId)) {
      const file = url.startsWith("file:") ? fileURLToPath(url) : url;
      const length = functions[0].ranges[0].endOffset;
      const isFirst = isOwn(file) && ![...scripts.values()].some(Boolean);
      if (isFirst) lcov += allLines();
      scripts.set(scriptId, isOwn(file) ? new Script(file, length) : null);
    }
    const script = scripts.get(scriptId);
    const gained = script ? script.add(functions) : [];
    if (gained.length > 0) lcov += record(began.getTime(), script.file, gained, 1);
  }
  if (lcov) fs.appendFileSync(path.join(FOLDER, "samples"), lcov);
  fs.utimesSync(HEARTBEAT, began, began);
}

// The service must run whatever goes wrong here. The run's coverage is then unknown.
function guarded(work) {
  try {
    work();
  } catch (error) {
    const failure = path.join(FOLDER, "failure.txt");
    try {
      fs.writeFileSync(failure, error.message);
    } catch {
      fs.rmSync(failure, { force: true });
    }
  }
}

guarded(() => {
  fs.writeFileSync(HEARTBEAT, "");
  session.connect();
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  setInterval(guarded, INTERVAL_MS, sample).unref();
  process.on("exit", () => {
    guarded(sample);
    guarded(() => fs.unlinkSync(HEARTBEAT));
  });
});
