# A line ran if, for any of its letters, the smallest of V8's ranges around it has a count.
node - <<'END'
const fs = require("fs");
const { result } = JSON.parse(fs.readFileSync(`/tmp/data/${fs.readdirSync("/tmp/data")[0]}`));
const files = {};
for (const path of fs.readdirSync("shop").map((name) => `/app/shop/${name}`)) {
  const script = result.find((script) => script.url === `file://${path}`);
  const size = (range) => range.endOffset - range.startOffset;
  const ranges = (script?.functions ?? []).flatMap((it) => it.ranges).sort((a, b) => size(a) - size(b));
  const count = (at) => ranges.find((range) => range.startOffset <= at && at < range.endOffset)?.count;
  const file = (files[path] = { ran: [], lines: 0, taken: [], branches: 0 });
  let offset = 0;
  fs.readFileSync(path, "utf8").split("\n").forEach((line, index) => {
    if (/^\s*[^\s/]/.test(line)) {
      file.lines += 1;
      if ([...line.matchAll(/\S/g)].some((letter) => count(offset + letter.index))) file.ran.push(index + 1);
    }
    offset += line.length + 1;
  });
}
console.log(JSON.stringify(files));
END
