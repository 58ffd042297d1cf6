"use strict";

const parts = (page) => [...page.querySelectorAll(".live")];
// As the server sent them, which is without what the reader has unfolded.
const sent = new Map(parts(document).map((part) => [part.id, part.innerHTML]));

const repos = (page) => [...page.querySelectorAll("section")].map((repo) => repo.id).join();

function show(page) {
  if (repos(page) !== repos(document)) return location.reload();
  document.body.dataset.edition = page.body.dataset.edition;
  // A part that has not changed is left alone, and so keeps its selection and focus.
  for (const part of parts(page).filter((part) => part.innerHTML !== sent.get(part.id))) {
    sent.set(part.id, part.innerHTML);
    for (const entry of part.querySelectorAll("details")) {
      entry.open = document.getElementById(entry.id)?.open;
    }
    document.getElementById(part.id).replaceWith(part);
  }
}

async function refresh() {
  const offline = document.getElementById("offline");
  try {
    // A relative URL would inherit the page's user and password, which fetch refuses.
    const url = location.origin + location.pathname;
    // The server leaves out the defects while they are those of this edition.
    const query = `?known=${document.body.dataset.edition}`;
    const answer = await fetch(url + query, { signal: AbortSignal.timeout(10000) });
    if (answer.ok) show(new DOMParser().parseFromString(await answer.text(), "text/html"));
    offline.hidden = answer.ok;
  } catch {
    offline.hidden = false;
  }
  setTimeout(refresh, 2000);
}

setTimeout(refresh, 2000);
