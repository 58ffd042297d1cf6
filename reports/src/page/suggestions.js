// Lets a reader accept suggested merges and splits, and writes the defects.toml for them.
// It follows page.js in the page, and uses its helpers.

const accepted = new Set();

// `rules` has the tables of the file that the report was made with, so that nothing of it is lost.
function rulesWithAccepted() {
  const tables = structuredClone(rules);
  const nameOf = (defect) => `defects.${defects[defect].id}`;
  const splits = [...accepted].filter((suggestion) => suggestion.rule);
  for (const { defects: [defect], rule } of splits) {
    tables[nameOf(defect)] = Object.fromEntries(rule.split("\n").map((line) => line.split(" = ")));
  }
  // Merges that share a defect become one. A defect that is split takes no part in any.
  let groups = [];
  for (const merge of [...accepted].filter((suggestion) => !suggestion.rule)) {
    const members = merge.defects.filter((defect) => !splits.some((split) => split.defects[0] === defect));
    const touched = groups.filter((group) => group.some((defect) => members.includes(defect)));
    groups = [...groups.filter((group) => !touched.includes(group)), [...new Set([...touched.flat(), ...members])]];
  }
  for (const group of groups.filter((group) => group.length > 1)) {
    const [first, ...rest] = group.sort((a, b) => a - b);
    const merge = `[${rest.map((defect) => `"${defects[defect].id}"`).join(", ")}]`;
    tables[nameOf(first)] = Object.assign({}, ...rest.map((defect) => tables[nameOf(defect)]), tables[nameOf(first)], { merge });
    for (const defect of rest) delete tables[nameOf(defect)];
  }
  const lines = (table) => Object.entries(table).map(([key, value]) => `${key} = ${value}\n`).join("");
  return Object.entries(tables).map(([name, table]) => `[${name}]\n${lines(table)}`).join("\n");
}

function showSuggestions() {
  const text = element("pre", { className: "rules" });
  const save = element("a", { download: "defects.toml" }, "Save defects.toml");
  const update = () => {
    text.textContent = rulesWithAccepted();
    save.href = `data:application/toml;charset=utf-8,${encodeURIComponent(text.textContent)}`;
  };
  const offer = (suggestion) => {
    const box = element("input", { type: "checkbox", checked: accepted.has(suggestion) });
    box.onchange = () => {
      if (box.checked) accepted.add(suggestion);
      else accepted.delete(suggestion);
      update();
    };
    const change = suggestion.rule ? `Split into ${suggestion.parts.length}` : `Merge ${suggestion.defects.length}`;
    const places = suggestion.defects.map((defect) => element("li", {}, defectLink(defect), quiet(defects[defect].location)));
    const parts = suggestion.parts.map((part) => element("li", { className: "quiet" }, `By ${part}`));
    const label = element("label", {}, box, element("b", {}, ` ${change} in ${defects[suggestion.defects[0]].service}. `), suggestion.why);
    return element("div", { className: "suggestion" }, label, element("ul", {}, places, parts));
  };
  update();
  return [
    "Suggested merges and splits",
    quiet("A defect is a place of failure, and stacks cannot tell every fault apart. Tick what you agree with."),
    suggestions.length ? suggestions.map(offer) : quiet("There are none."),
    heading("defects.toml"),
    text,
    element("p", {}, save, " and make the report again with ", element("code", {}, "--defects defects.toml"), "."),
  ];
}

views.set("suggestions", showSuggestions);
