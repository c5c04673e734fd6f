// Replaces the page's content for as long as the server marks it as live, and keeps the reader's place.
const FOCUSABLE = "main a, main summary, main [tabindex]";
let shown;
let heard = new Date();

function say(text) {
  const banner = document.querySelector("#lost");
  if (banner.textContent !== text) banner.textContent = text;
}

function sayLost() {
  say(`The controller does not answer. This page shows how things stood at ${heard.toLocaleTimeString()}, and keeps trying.`);
}

async function refresh() {
  const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(8000) });
  const text = await response.text();
  if (!response.ok) throw new Error(response.statusText);
  heard = new Date();
  say("");
  const isTyping = [...document.querySelectorAll("main input")].some((input) => input.value !== input.defaultValue);
  if (text === shown || isTyping || document.activeElement.closest("form")) return;
  shown = text;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const name = (element) => element.getAttribute("href") ?? element.closest("details")?.id;
  const [focused, place] = [document.activeElement, all(FOCUSABLE).indexOf(document.activeElement)];
  const open = all("details[open]").map((details) => details.id);
  const scrolled = all(".scroll").map((box) => box.scrollLeft);
  document.querySelector("main").replaceWith(new DOMParser().parseFromString(text, "text/html").querySelector("main"));
  all("details[id]").forEach((details) => (details.open = open.includes(details.id)));
  all(".scroll").forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  const same = name(focused) && all(FOCUSABLE).find((element) => name(element) === name(focused));
  if (place >= 0) (same || all(FOCUSABLE)[place])?.focus({ preventScroll: true });
}

(async () => {
  while (document.querySelector("main[data-live]")) {
    await new Promise((wake) => setTimeout(wake, 1500));
    if (!document.hidden) await refresh().catch(sayLost);
  }
})();
