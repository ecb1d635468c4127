// Conveniences only: every page works without this script.
"use strict";

const all = (selector) => document.querySelectorAll(selector);

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.title = time.textContent;
    time.textContent = new Date(at - at.getTimezoneOffset() * 60000).toISOString().slice(0, 16).replace("T", " ");
  }
}

async function copy(button) {
  const field = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(field.value);
  } catch {
    // The clipboard API is missing where the page is served over plain HTTP.
    field.select();
    if (!document.execCommand("copy")) return;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = button.dataset.copied;
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

// Fetches the page again and swaps the live part, for as long as the new one is live too.
function follow(part) {
  setTimeout(async () => {
    try {
      const answer = await fetch(location.origin + location.pathname);
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const fresh = answer.ok && page.getElementById(part.id);
      if (fresh && getSelection().isCollapsed) {
        showLocalTimes(fresh);
        if (fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
        document.title = page.title;
        if (!fresh.dataset.live) return;
      }
    } catch {
      // The server may be restarting.
    }
    follow(part);
  }, part.dataset.live * 1000);
}

showLocalTimes(document);
all("[data-live]").forEach(follow);
all("[data-copy]").forEach((button) => button.addEventListener("click", () => copy(button)));

for (const box of all("[data-search]")) {
  box.addEventListener("keydown", (event) => {
    // While Chinese is being typed, Enter belongs to the input method.
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) {
      event.preventDefault();
      box.form.requestSubmit();
    }
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("[data-search]").select();
  }
});

for (const form of all("[data-at-once]")) {
  form.addEventListener("change", ({ target }) => {
    const chosen = target.hasAttribute("data-alone") ? [[target.name, target.value]] : [...new FormData(form)];
    location.assign(`${form.action}?${new URLSearchParams(chosen.filter(([, value]) => value))}`);
  });
}

// The newest releases are on the right.
all(".matrix").forEach(({ parentElement: frame }) => (frame.scrollLeft = frame.scrollWidth));

for (const log of all("[data-to-end]")) {
  log.parentElement.addEventListener("toggle", () => (log.scrollTop = log.scrollHeight));
}
