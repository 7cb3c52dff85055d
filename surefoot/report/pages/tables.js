// Tables fit their cards and save as CSV, and some sort.

const MISSING = /^–?$/;
const LONG_TEXT = 24; // characters, beyond which a cell may break inside a word

function fitTable(table) {
  const room = table.parentElement.clientWidth - 2 * parseFloat(getComputedStyle(table.parentElement).paddingLeft);
  table.classList.remove("tight", "stacked");
  for (const remedy of ["tight", "stacked"]) {
    if (table.offsetWidth > room + 1) table.classList.add(remedy);
  }
}

function makeSortable(table) {
  const [heads, rows] = [[...table.tHead.rows[0].cells], [...(table.tBodies[0]?.rows ?? [])]];
  heads.forEach((head, column) => {
    const cells = rows.map((row) => row.cells[column]);
    const text = (row) => row.cells[column].textContent;
    const [missing, known] = [true, false].map((kind) => rows.filter((row) => MISSING.test(text(row)) === kind));
    const numeric = known.length && known.every((row) => Number.isFinite(Number(text(row))));
    if (numeric) [head, ...cells].forEach((cell) => cell.classList.add("number"));
    cells.forEach((cell) => cell.classList.toggle("long", cell.textContent.length > LONG_TEXT));
    const ranked = cells.every((cell) => cell.dataset.rank);
    const key = ranked ? (row) => row.cells[column].dataset.rank : text;
    const order = numeric || ranked ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    head.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      table.tBodies[0].append(...known.toSorted((a, b) => sign * order(key(a), key(b))), ...missing);
    });
  });
}

// As it is shown, and in that order. A spreadsheet would run text that begins like a formula.
function saveCsv(card) {
  const field = ({ textContent: text }) => {
    const inert = /^[=+\-@\t\r]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
    return `"${inert.replace(MISSING, "").replaceAll('"', '""')}"`;
  };
  const lines = [...card.querySelector("table").rows].map((row) => [...row.cells].map(field).join(","));
  const file = new Blob(["\ufeff", lines.join("\r\n")], { type: "text/csv" });
  const headings = [card.closest("section").querySelector("h2"), card.querySelector("h3")];
  download(URL.createObjectURL(file), fileName(headings.map((each) => each?.textContent ?? "").join(" ").trim(), "csv"));
}

document.querySelectorAll("[data-csv]").forEach((button) => (button.onclick = () => saveCsv(button.parentElement)));
document.querySelectorAll("table.sortable").forEach(makeSortable);
refits.push(() => document.querySelectorAll("table").forEach(fitTable));
refits.at(-1)();
