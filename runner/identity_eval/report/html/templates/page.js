// Follows the page's links and filters its conversations. Without it, the page can still be read in full.

// Browsers differ in whether a link opens a closed section, and a sandboxed frame follows no link at all.
function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  for (let part = target; part; part = part.parentElement) {
    part.hidden = false;
    if (part.tagName === "DETAILS") part.open = true;
  }
  document.querySelector(".target")?.classList.remove("target");
  target.classList.add("target");
  // Start at the question and the column heads, unless that leaves the reply off the screen.
  (target.closest("article, .dialogue") ?? target).scrollIntoView();
  if (target.getBoundingClientRect().top > innerHeight * 0.6) target.scrollIntoView();
}

function filter(index) {
  const chosen = [...index.querySelectorAll("select")].filter((select) => select.value);
  const dialogues = [...index.querySelectorAll(".dialogue")];
  for (const dialogue of dialogues) {
    const labels = JSON.parse(dialogue.dataset.labels);
    dialogue.hidden = !chosen.every((select) => labels[select.name]?.includes(select.value));
  }
  index.querySelector("output").value = `${dialogues.filter((one) => !one.hidden).length} of ${dialogues.length}`;
}

document.addEventListener("click", (event) => {
  const address = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  // This keeps the Back button working. A sandboxed frame would refuse it.
  if (window === window.top) history.pushState(null, "", address);
  reveal(address.slice(1));
});
document.addEventListener("change", (event) => filter(event.target.closest(".transcript")));
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
addEventListener("load", () => reveal(location.hash.slice(1)));
for (const filters of document.querySelectorAll(".filters")) filters.hidden = false;
